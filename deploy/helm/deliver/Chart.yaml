apiVersion: v2
name: deliver
description: Filters, redacts and reshapes JSON logs with SQL, and delivers them
type: application
version: 0.1.0
appVersion: 0.1.0
# Native sidecars are on by default from 1.29.
kubeVersion: ">=1.29.0-0"
