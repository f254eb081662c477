import { api } from "../api/calls";
import type { Job } from "../api/types";
import { AdminButton } from "../ui/controls";
import { Badge } from "../ui/states";

export function JobState({ job }: { job: Job }) {
  if (job.state === "auto_disabled") return <Badge tone="bad">Auto-disabled</Badge>;
  if (job.state === "disabled") return <Badge>Disabled</Badge>;
  return job.error_message ? <Badge tone="bad">Failing</Badge> : <Badge tone="good">Running</Badge>;
}

export function JobSwitch({ job, onChange }: { job: Job; onChange(): void }) {
  const enable = job.state !== "enabled";
  return (
    <AdminButton onClick={() => api.updateJob(job, { enabled: enable }).then(onChange)}>
      {enable ? "Enable" : "Disable"}
    </AdminButton>
  );
}
