import type { Overview, Rates } from '@turnout/protocol';
import { Chart, Legend, LinearScale, LineController, LineElement, PointElement, Tooltip } from 'chart.js';
import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { clockTime, Empty, Panel } from './basics';

Chart.register(Legend, LinearScale, LineController, LineElement, PointElement, Tooltip);

const SHORTEST_SPAN_MS = 30_000;

type LineChart = Chart<'line', { x: number; y: number | null }[]>;

interface Props {
  readonly title: string;
  readonly series: Overview['series'];
  /** `color` names a CSS variable, so that lines follow the colour scheme. */
  readonly lines: readonly { label: string; field: keyof Rates; color: string; axis?: 'right' }[];
  readonly format: (value: number | null) => string;
  readonly empty: string;
}

export function TimeChart(props: Props): VNode {
  const { title, series, lines, empty } = props;
  const hasData = series.some((point) => lines.some(({ field }) => point[field]));
  return (
    <Panel title={title}>
      <div class="chart">{hasData ? <Plot {...props} /> : <Empty>{empty}</Empty>}</div>
    </Panel>
  );
}

function Plot(props: Props): VNode {
  const { title, series, lines, format } = props;
  const canvas = useRef<HTMLCanvasElement>(null);
  const chart = useRef<LineChart>(undefined);
  useEffect(() => {
    chart.current = new Chart(canvas.current as HTMLCanvasElement, { type: 'line', data: { datasets: [] } });
    return () => chart.current?.destroy();
  }, []);
  useEffect(() => {
    const redraw = (): void => chart.current && draw(chart.current, props);
    redraw();
    // A canvas keeps the colours that it was drawn in.
    const scheme = matchMedia('(prefers-color-scheme: dark)');
    scheme.addEventListener('change', redraw);
    return () => scheme.removeEventListener('change', redraw);
  });
  const latest = lines.map(({ label, field }) => `${label} ${format(series.at(-1)?.[field] ?? null)}`);
  return <canvas ref={canvas} role="img" aria-label={`${title}: ${latest.join(', ')}`} />;
}

function draw(chart: LineChart, { series, lines, format }: Props): void {
  const style = getComputedStyle(chart.canvas);
  const [color, grid] = ['--muted', '--line'].map((name) => style.getPropertyValue(name));
  lines.forEach((line, at) => {
    const borderColor = style.getPropertyValue(line.color);
    const data = series.map((point) => ({ x: point.at_ms, y: point[line.field] }));
    // A reading between two gaps has no line, so it needs a dot.
    const pointRadius = data.map((_point, index) => (data[index - 1]?.y == null && data[index + 1]?.y == null ? 2 : 0));
    const look = { label: line.label, borderColor, backgroundColor: borderColor, borderWidth: 2, pointRadius };
    // The same object each time, so that a line hidden through the legend stays hidden.
    Object.assign((chart.data.datasets[at] ??= { data }), { ...look, data, yAxisID: line.axis ?? 'y' });
  });
  const max = series[series.length - 1].at_ms;
  const ticks = { color, maxTicksLimit: 5, callback: (value: number | string) => format(+value) };
  chart.options = {
    animation: false,
    maintainAspectRatio: false,
    interaction: { mode: 'index', intersect: false },
    scales: {
      x: {
        type: 'linear',
        min: Math.min(series[0].at_ms, max - SHORTEST_SPAN_MS),
        max,
        grid: { display: false },
        ticks: { color, maxTicksLimit: 4, maxRotation: 0, includeBounds: false, callback: (at) => clockTime(+at) },
      },
      y: { min: 0, grid: { color: grid }, ticks },
      right: { type: 'linear', display: 'auto', position: 'right', min: 0, grid: { display: false }, ticks },
    },
    plugins: {
      legend: { align: 'end', labels: { color, boxWidth: 10, boxHeight: 2 } },
      tooltip: {
        callbacks: {
          title: ([item]) => clockTime(item.parsed.x ?? 0),
          label: ({ dataset, parsed }) => `${dataset.label}: ${format(parsed.y)}`,
        },
      },
    },
  };
  chart.update();
}
