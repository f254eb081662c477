const whole = new Intl.NumberFormat("en");
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const count = (n: number) => whole.format(n);
export const compact = (n: number) => short.format(n);
export const plural = (n: number, noun: string) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const dateTime = (time: string) => moment.format(new Date(time));

type Units = Record<string, number>;

function scaled(value: number, units: Units): string {
  const sizes = Object.entries(units);
  const [unit, size] = sizes.findLast(([, size], i) => value >= size || i === 0) ?? ["", 1];
  return `${threeDigits.format(value / size)} ${unit}`;
}

export const bytes = (n: number) => scaled(n, { B: 1, kB: 1e3, MB: 1e6, GB: 1e9, TB: 1e12 });
export const duration = (seconds: number) => scaled(seconds, { ms: 1e-3, s: 1, min: 60, h: 3600, d: 86400 });

export function ago(time: string): string {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  if (seconds < 5) return "just now";
  return `${duration(seconds).replace(/\.\d+/, "")} ago`;
}

/** How much smaller or larger the output is. It never rounds up to 100% while something is left. */
export function saving(before: number, after: number): string {
  if (before === 0 || before === after) return "no change";
  const percent = Math.floor(Math.abs(1 - after / before) * 1000) / 10;
  return `${percent}% ${after < before ? "smaller" : "larger"}`;
}

export const jobName = (job: { id: number; name: string | null }) => job.name || `Job ${job.id}`;
export const fault = (held: { field?: string; reason?: string }) => (held.field ? `${held.field}: ` : "") + held.reason;
