// Draws when each task of a job ran: a band for each executor, and in it a lane for each busy core.

const STAGE_COLOURS = 8;
const MAX_LEGEND_STAGES = 12;
const stageColour = (stage) => `colour-${stage % STAGE_COLOURS}`;

function timeline(job) {
  if (job.timeline.length === 0) return nothing('No task has started.');
  const span = Math.max(job.duration_us, 1);
  const lanes = job.timeline.reduce((sum, band) => sum + band.lanes.length, 0);
  const laneHeight = Math.max(4, Math.min(22, Math.floor(360 / lanes)));
  const ticks = tickTimes(span);

  const taskBar = (bar, lane, isRunning) => {
    const length = (isRunning ? job.start_us + span : bar.end_us) - bar.start_us;
    const kind = bar.failed ? 'failed' : bar.cancelled === bar.tasks ? 'cancelled' : stageColour(bar.stage);
    return svg('a', { href: stageHref(bar.stage), tabindex: '-1' },
      svg('title', '', describeBar(bar, length, isRunning)),
      svg('rect', {
        class: `task ${kind}${isRunning ? ' running' : ''}${length < span / 200 ? ' thin' : ''}`,
        x: percent(bar.start_us - job.start_us, span),
        width: percent(Math.max(length, span / 1500), span),
        y: lane * laneHeight + 3,
        height: laneHeight - 2,
      }));
  };
  const band = ({ executor, lanes }) => [
    html('span', '', `Executor ${executor}`),
    svg('svg', { class: 'band', height: lanes.length * laneHeight + 4 },
      ticks.map((time) => svg('line', { x1: percent(time, span), x2: percent(time, span), y2: '100%' })),
      lanes.map(({ bars, running }, lane) =>
        [bars.map((bar) => taskBar(bar, lane, false)), running && taskBar(running, lane, true)])),
  ];
  const axis = svg('svg', { class: 'axis', height: 16 },
    ticks.map((time) => svg('text', { x: percent(time, span), y: 11 }, duration(time))));
  return scroller('timeline', html('div', 'timeline', html('span', ''), axis, job.timeline.map(band)));
}

function timelineLegend(stages, totals) {
  return html('div', 'legend',
    stages.length <= MAX_LEGEND_STAGES &&
      stages.map(({ stage }) => html('span', `key ${stageColour(stage)}`, `Stage ${stage}`)),
    totals.failed > 0 && html('span', 'key failed', 'failed'),
    totals.cancelled > 0 && html('span', 'key cancelled', 'cancelled'));
}

function describeBar(bar, length, isRunning) {
  const what = bar.tasks > 1 ? plural(bar.tasks, 'task') : `partition ${bar.partition}`;
  return [`Stage ${bar.stage}`, what, duration(length), isRunning && 'not finished',
    bar.failed && `${bar.failed} failed`, bar.cancelled && `${bar.cancelled} cancelled`].filter(Boolean).join(', ');
}

/** At most ten round times. */
function tickTimes(span) {
  const unit = span > 5 * 3600e6 ? 3600e6 : span > 5 * 60e6 ? 60e6 : 1;
  const magnitude = unit * 10 ** Math.floor(Math.log10(span / unit / 10));
  const step = [1, 2, 5, 10].map((factor) => factor * magnitude).find((step) => span / step <= 10);
  return Array.from({ length: Math.ceil((span * 0.97) / step) }, (_, index) => index * step);
}
