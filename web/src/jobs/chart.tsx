import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { dateTime } from "../lib/format";

export interface Line {
  label: string;
  /** The name of a CSS variable. */
  color: "accent" | "good" | "warn" | "bad" | "muted";
  values: (number | null)[];
  /** What the legend shows for the whole range. */
  overall: number | null;
}

interface ChartProps {
  title: string;
  times: number[];
  lines: Line[];
  format(value: number): string;
}

const height = 150;

// A canvas cannot use CSS variables, so they are looked up at each drawing.
const color =
  (name: string, alpha = "") =>
  () =>
    getComputedStyle(document.body).getPropertyValue(`--${name}`) + alpha;

/** A later line that stays at zero is left out: along the axis, a red one would read as a failure. */
const drawn = ({ values }: Line, index: number) => (index === 0 || values.some(Boolean) ? values : values.map(() => null));

function options({ lines, format }: ChartProps, onPoint: (index: number | null) => void): uPlot.Options {
  const axis: uPlot.Axis = { stroke: color("muted"), font: "11px Inter, system-ui", ticks: { show: false } };
  return {
    width: 0,
    height,
    padding: [8, 16, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, sync: { key: "health" } },
    scales: { y: { range: (_plot, _min, max) => [0, max ? max * 1.1 : 1] } },
    axes: [
      {
        ...axis,
        grid: { show: false },
        size: 24,
        space: 64,
        values: [
          [86400, "{MMM} {D}"],
          [60, "{HH}:{mm}"],
        ],
      },
      { ...axis, grid: { stroke: color("line"), width: 1 }, size: 56, values: (_plot, ticks) => ticks.map(format) },
    ],
    series: [
      {},
      ...lines.map((line) => ({
        stroke: color(line.color),
        fill: color(line.color, "18"),
        width: 1.5,
        // A mean has gaps, between which a lone value would draw no line.
        points: { show: line.values.includes(null), size: 4, fill: color(line.color) },
      })),
    ],
    hooks: { setCursor: [(plot) => onPoint(plot.cursor.idx ?? null)] },
  };
}

export function Chart(props: ChartProps) {
  const { title, times, lines, format } = props;
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  const [point, setPoint] = useState<number | null>(null);
  useLayoutEffect(() => {
    const element = frame.current as HTMLDivElement;
    const chart = new uPlot({ ...options(props, setPoint), width: element.clientWidth }, [], element);
    plot.current = chart;
    const resizes = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height }));
    resizes.observe(element);
    const themes = new MutationObserver(() => chart.redraw(false));
    themes.observe(document.documentElement, { attributeFilter: ["data-theme"] });
    return () => {
      resizes.disconnect();
      themes.disconnect();
      chart.destroy();
    };
  }, []);
  useLayoutEffect(() => plot.current?.setData([times, ...lines.map(drawn)]), [times]);

  const time = point === null ? undefined : times[point];
  return (
    <figure class="card chart" aria-label={title}>
      <figcaption class="row">
        <h2 class="grow">{title}</h2>
        {time && <small>{dateTime(new Date(time * 1000).toISOString())}</small>}
      </figcaption>
      <ul class="legend">
        {lines.map((line) => {
          const value = point === null ? line.overall : line.values[point];
          return (
            <li key={line.label} class={line.color}>
              <span>{line.label}</span> <b>{typeof value === "number" ? format(value) : "–"}</b>
            </li>
          );
        })}
      </ul>
      <div ref={frame} class="plot" />
    </figure>
  );
}
