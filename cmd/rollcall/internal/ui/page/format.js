import { element } from './dom.js';

export const statusNames = { UP: 'Up', DOWN: 'Down', OUT_OF_SERVICE: 'Out of service' };

const numbers = new Intl.NumberFormat('en');
const times = new Intl.DateTimeFormat('en', { timeStyle: 'medium', hourCycle: 'h23' });
const days = new Intl.DateTimeFormat('en', { month: 'short', day: 'numeric' });

export const number = n => numbers.format(n);
export const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;
export const total = tally => tally.UP + tally.DOWN + tally.OUT_OF_SERVICE;
export const upOf = tally => (tally.UP === total(tally) ? number(tally.UP) : `${number(tally.UP)} / ${number(total(tally))}`);

export function clock(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? '' : `${days.format(date)}, `) + times.format(date);
}

export function age(time) {
  const seconds = Math.max(0, Math.floor((Date.now() - new Date(time)) / 1000));
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

// meter is a bar with a part for each status. Its length is scale, from 0 to 1.
export function meter(tally, scale = 1) {
  const bar = element('span', 'meter');
  bar.style.width = `${scale * 100}%`;
  for (const status of Object.keys(statusNames).filter(status => tally[status])) {
    bar.appendChild(element('i', status)).style.flexGrow = tally[status];
  }
  return bar;
}
