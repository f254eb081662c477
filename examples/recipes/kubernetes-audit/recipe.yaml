title: Kubernetes audit
description: Says who did what to which object. Drops the control plane's routine reads and leases, and never sends an object's body.
dataset: kubernetes_audit
protect: [secret, url]
