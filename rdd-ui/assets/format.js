// Numbers and names as people read them.

const COUNT_FORMAT = new Intl.NumberFormat('en-US');
const count = (number) => COUNT_FORMAT.format(number);
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;
const percent = (part, whole) => `${whole ? Math.min(100, (100 * part) / whole) : 0}%`;
const threeDigits = (number) => String(number < 100 ? Number(number.toPrecision(3)) : Math.round(number));

function bytes(size) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  return `${threeDigits(size / 1024 ** power)} ${units[power]}`;
}

function duration(micros) {
  if (micros === 0) return '0 s';
  if (micros < 1e3) return `${Math.round(micros)} µs`;
  if (micros < 1e6) return `${threeDigits(micros / 1e3)} ms`;
  if (micros < 60e6) return `${threeDigits(micros / 1e6)} s`;
  const seconds = Math.round(micros / 1e6);
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

/** The time of day, with the date if that is not the day on which the context started. */
function clockTime(app, micros) {
  const time = new Date(app.started_unix_ms + micros / 1e3);
  const isFirstDay = time.toDateString() === new Date(app.started_unix_ms).toDateString();
  return (isFirstDay ? '' : `${time.toLocaleDateString()} `) + time.toLocaleTimeString('en-GB');
}

const place = (site) => `${site.file}:${site.line}`;
const shortPlace = (site) => `${site.file.split(/[\\/]/).pop()}:${site.line}`;
const clipped = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

/** What was running when a log ended never finished. */
const statusOf = (app, { status }) => (status === 'running' && !app.live ? 'unfinished' : status);
