// Numbers as text, and text as elements. Nothing from a trace is ever parsed as markup.
'use strict';

const byId = id => document.getElementById(id);
const setWidth = (name, characters) => document.body.style.setProperty(name, `${characters}ch`);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const numberFormat = new Intl.NumberFormat('en');
const formatCount = count => numberFormat.format(count);
const plural = (count, noun) => count === 1 ? noun : noun + 's';
const formatCounted = (count, noun) => `${formatCount(count)} ${plural(count, noun)}`;

function formatBytes(bytes) {
  if (bytes >= 999500)
    return `${(bytes / 1e6).toFixed(bytes < 9.95e6 ? 1 : 0)} MB`;
  return `${Math.ceil(bytes / 1e3)} kB`;
}

// Writes the times of a trace that lasts `duration` in one unit, so that they line up.
function timeFormatter(duration, unit) {
  if (unit !== 'ns')
    return time => formatCount(Math.round(time) || 0);
  const [size, name] = [[1e9, 's'], [1e6, 'ms']].find(([size]) => duration >= size) ?? [1e3, 'µs'];
  return (time, step = Math.max(size / 1e6, 1)) => {
    const decimals = Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9));
    return `${(time / size).toFixed(decimals).replace(/^-([0.]+)$/, '$1')} ${name}`;
  };
}

// The class of a line whose syslog level makes it stand out.
function gravity(level) {
  if (level <= 3)
    return 'error';
  return level === 4 ? 'warning' : '';
}

// How many of the sorted `items` come before the first for which `isLater` holds.
function countBefore(items, isLater) {
  let low = 0;
  for (let high = items.length; low < high;) {
    const middle = (low + high) >> 1;
    if (isLater(items[middle]))
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}
