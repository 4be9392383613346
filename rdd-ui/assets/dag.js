// Draws stages from left to right, each a box of its RDDs, joined by their shuffles.

const DAG = { width: 216, header: 48, pad: 12, nodeHeight: 52, footer: 18, nodeGap: 14, columnGap: 52, rowGap: 16 };
/** With more stages, boxes leave out their RDDs, which each stage's own page shows. */
const MAX_DETAILED_STAGES = 30;

/** As charts.css sets them. */
const STRONG = '600 12.5px';
const SMALL = '11px';
const TIME_WIDTH = 48;
const ruler = document.createElement('canvas').getContext('2d');

/** The text, cut to a width in pixels. */
function fitted(text, width, font) {
  ruler.font = `${font} Inter, system-ui, sans-serif`;
  let length = Math.min(text.length, width / 2) | 0;
  while (length > 1 && ruler.measureText(clipped(text, length)).width > width) length -= 1;
  return clipped(text, length);
}

function dag(app, stages) {
  const isDetailed = stages.length <= MAX_DETAILED_STAGES;
  const boxes = placeStages(stages, isDetailed);
  const reach = (edge) => Math.max(0, ...boxes.map(edge)) + 1;
  const arrowhead = svg('marker',
    { id: 'arrow', viewBox: '0 0 8 8', refX: 7, refY: 4, markerWidth: 7, markerHeight: 7,
      markerUnits: 'userSpaceOnUse', orient: 'auto' },
    svg('path', { d: 'M0,0 L8,4 L0,8 z' }));
  return scroller('dag', svg('svg',
    { class: 'dag', width: reach((box) => box.x + DAG.width), height: reach((box) => box.y + box.height) },
    arrowhead,
    boxes.map((box) => shuffleEdges(box, isDetailed)),
    boxes.map((box) => stageBox(app, box, isDetailed)),
  ));
}

const dagLegend = () => html('div', 'legend',
  html('span', 'key cached', 'cached'), html('span', 'key unneeded', 'skipped'), html('span', 'key shuffle', 'shuffle'));

/** Puts each stage in the column just before its first reader. */
function placeStages(stages, isDetailed) {
  const boxes = stages.map((stage) => ({
    stage,
    inputs: [],
    readers: 0,
    fromEnd: 0,
    height: DAG.header + (isDetailed ? stage.graph.length * (DAG.nodeHeight + DAG.nodeGap) + DAG.footer : DAG.pad * 2),
  }));
  const writers = new Map(boxes.map((box) => [box.stage.shuffle, box]));
  for (const box of boxes) {
    box.stage.graph.forEach((node, index) => {
      for (const writer of node.shuffles.map((shuffle) => writers.get(shuffle)).filter(Boolean)) {
        box.inputs.push({ writer, index });
        writer.readers += 1;
      }
    });
  }
  // The queue grows while it is read: a stage enters once all of its readers are placed.
  const queue = boxes.filter((box) => box.readers === 0);
  for (const box of queue) {
    for (const { writer } of box.inputs) {
      writer.fromEnd = Math.max(writer.fromEnd, box.fromEnd + 1);
      if (--writer.readers === 0) queue.push(writer);
    }
  }
  const last = Math.max(0, ...boxes.map((box) => box.fromEnd));
  const filled = new Map();
  for (const box of boxes) {
    box.x = 1 + (last - box.fromEnd) * (DAG.width + DAG.columnGap);
    box.y = filled.get(box.fromEnd) ?? 1;
    filled.set(box.fromEnd, box.y + box.height + DAG.rowGap);
  }
  return boxes;
}

const nodeTop = (index) => DAG.header + index * (DAG.nodeHeight + DAG.nodeGap);
const nodeMiddle = (index) => nodeTop(index) + DAG.nodeHeight / 2;

function shuffleEdges(reader, isDetailed) {
  const level = (box, index) => box.y + (isDetailed ? nodeMiddle(index) : box.height / 2);
  return reader.inputs.map(({ writer, index }) => {
    const [x1, y1] = [writer.x + DAG.width, level(writer, writer.stage.graph.length - 1)];
    const [x2, y2] = [reader.x, level(reader, index)];
    const turn = x2 - DAG.columnGap / 2;
    const path = `M${x1},${y1} H${x2 - DAG.columnGap} C${turn},${y1} ${turn - 6},${y2} ${x2 - 7},${y2} H${x2}`;
    return svg('path', { class: 'edge shuffle', d: path });
  });
}

function stageBox(app, { stage, x, y, height }, isDetailed) {
  const status = statusOf(app, stage);
  const isSkipped = status === 'skipped';
  const isPlanned = stage.stage === undefined;
  const done = () => (status === 'succeeded' || isPlanned ? '' : `${count(stage.totals.succeeded)} of `);
  const tasks = isSkipped ? 'no task needed' : done() + plural(stage.tasks, 'task');
  const right = DAG.width - DAG.pad;
  return svg('a', { class: `stage ${status}`, 'data-key': String(stage.stage ?? `for ${stage.shuffle}`), href: !isPlanned && stagePath(stage), transform: `translate(${x},${y})` },
    svg('rect', { class: 'box', width: DAG.width, height, rx: 8 }),
    svg('text', { class: 'strong', x: DAG.pad, y: 21 }, isPlanned ? 'Planned stage' : `Stage ${stage.stage}`),
    svg('text', { class: 'outcome', x: right, y: 21 }, status === 'succeeded' ? duration(stage.duration_us) : status),
    svg('text', { class: 'small', x: DAG.pad, y: 37 }, tasks),
    isDetailed
      ? [stage.graph.map((node, index) => [parentEdges(node, index), rddNode(node, index, isSkipped)]), outputLine(stage, height)]
      : svg('text', { class: 'small', x: DAG.pad, y: 58 }, fitted(`${stage.site.operator} ${shortPlace(stage.site)}`, right - DAG.pad, SMALL)));
}

/** Where the last RDD's records go, and the time that takes. */
function outputLine({ site, output_time_us: time }, height) {
  const y = height - DAG.pad;
  return [
    svg('text', { class: 'small', x: DAG.pad, y }, fitted(`→ ${site.operator}`, DAG.width - 2 * DAG.pad - (time ? TIME_WIDTH : 0), SMALL)),
    time > 0 && svg('text', { class: 'small time', x: DAG.width - DAG.pad, y }, duration(time)),
  ];
}

/** Straight down from the RDD above, and round the side from any other. */
function parentEdges(node, index) {
  const side = DAG.width - DAG.pad;
  return node.parents.map((parent) => svg('path', {
    class: 'edge',
    d: parent === index - 1
      ? `M${DAG.width / 2},${nodeTop(parent) + DAG.nodeHeight} V${nodeTop(index)}`
      : `M${side},${nodeMiddle(parent)} h8 V${nodeMiddle(index)} h-8`,
  }));
}

function rddNode(node, index, isSkipped) {
  const isRun = node.rdds > 1;
  const isCached = !isRun && node.storage_level !== null;
  const title = isRun ? `${count(node.rdds)} more operators` : node.site.operator + (node.name ? ` · ${node.name}` : '');
  const details = [node.name, `RDD ${node.rdd}: ${node.site.operator} at ${place(node.site)}`,
    plural(node.partitions, 'partition'), node.storage_level];
  const kinds = ['rdd', isCached && 'cached', (isSkipped || !node.computed) && 'unneeded'].filter(Boolean).join(' ');
  const width = DAG.width - 2 * DAG.pad;
  return svg('g', { class: kinds, transform: `translate(${DAG.pad},${nodeTop(index)})` },
    svg('title', '', details.filter(Boolean).join('\n')),
    svg('rect', { width, height: DAG.nodeHeight, rx: 5 }),
    svg('text', { class: 'strong', x: 9, y: 16 }, fitted(title, width - 18, STRONG)),
    svg('text', { class: 'small', x: 9, y: 30 }, fitted((isRun ? 'from ' : '') + shortPlace(node.site), width - (isCached ? 68 : 18), SMALL)),
    !isSkipped && node.records !== null && [
      svg('text', { class: 'small records', x: 9, y: 44 }, fitted(plural(node.records, 'record'), width - 18 - TIME_WIDTH, SMALL)),
      svg('text', { class: 'small time', x: width - 8, y: 44 }, duration(node.time_us)),
    ],
    isCached && svg('text', { class: 'small tag', x: width - 8, y: 30 }, 'cached'));
}
