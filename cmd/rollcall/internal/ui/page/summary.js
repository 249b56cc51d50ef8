import { byId, element, fill, itemOf, reconcile, setText } from './dom.js';
import { meter, number, plural, statusNames, total, upOf } from './format.js';
import { go, place } from './place.js';

function filterButton(holder) {
  const button = element('button');
  button.addEventListener('click', () => go(itemOf(holder ?? button).filter));
  return button;
}

function showStatuses({ tally }) {
  const chosen = place().get('status');
  const cards = [[null, 'Instances'], ...Object.entries(statusNames)].map(([status, label]) => (
    { label, status, filter: { status }, count: status ? tally[status] : total(tally), pressed: status === chosen }));
  reconcile(byId('statuses'), cards, card => card.label, () => filterButton(), (button, card) => {
    button.className = `card ${card.count ? card.status ?? '' : ''}`;
    button.ariaPressed = card.pressed;
    fill(button, element('span', card.status ? 'dot' : '', card.label), element('b', '', number(card.count)));
  });
}

function createCell({ heading }) {
  const cell = element(heading ? 'th' : 'td');
  if (!heading) cell.append(filterButton(cell));
  return cell;
}

function drawCell(cell, { heading, tally, scale, pressed }) {
  if (heading) return setText(cell, heading);
  const button = cell.firstChild;
  button.disabled = !total(tally);
  button.ariaPressed = pressed;
  fill(button, element('span', 'count', total(tally) ? upOf(tally) : '–'), element('span', 'track', meter(tally, scale)));
}

const showCells = (row, cells) => reconcile(row, cells, cell => cell.key, createCell, drawCell);

function showGrid({ grid, selected }) {
  byId('grid-section').hidden = !grid.cells;
  if (!grid.cells) return;
  const omitted = grid.omitted ? ` (${plural(grid.omitted, 'instance')} of rarer ones not shown)` : '';
  setText(byId('grid-heading'), (selected ? 'By version and zone' : 'By zone') + omitted);
  const here = place();
  const largest = Math.max(1, ...grid.cells.flat().map(total));
  showCells(byId('grid').tHead.rows[0],
    [{ key: null, heading: selected ? 'Version' : 'Zone' }, ...grid.zones.map(zone => ({ key: zone, heading: zone || 'no zone' }))]);
  const rows = grid.versions.map((name, y) => {
    const version = selected ? name : null;
    const cells = grid.zones.map((zone, x) => {
      const pressed = here.get('version') === version && here.get('zone') === zone;
      const tally = grid.cells[y][x];
      return { key: zone, tally, scale: total(tally) / largest, pressed, filter: pressed ? { version: null, zone: null } : { version, zone } };
    });
    return [{ key: null, heading: selected ? name || 'no version' : 'Instances' }, ...cells];
  });
  reconcile(byId('grid').tBodies[0], rows, row => row[0].heading, () => element('tr'), showCells);
}

export function showSummary(view) {
  setText(byId('heading'), place().get('service') || 'All services');
  showStatuses(view);
  showGrid(view);
}
