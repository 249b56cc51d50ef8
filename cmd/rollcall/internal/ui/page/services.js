import { arrowKeys, byId, element, fill, itemOf, reconcile, setText, visible } from './dom.js';
import { meter, number, total, upOf } from './format.js';
import { addressOfService, place } from './place.js';

const list = byId('services');
arrowKeys(list, 'button');

function create() {
  const button = element('button', 'service');
  button.addEventListener('click', () => location.assign(addressOfService(itemOf(button).name)));
  return button;
}

function draw(button, { name, tally, listed, staleSince, current, tabStop }) {
  button.title = visible(name);
  button.tabIndex = tabStop ? 0 : -1;
  button.ariaCurrent = current ? 'true' : null;
  const count = !listed ? '…' : total(tally) ? upOf(tally) : 'none';
  fill(button,
    element('span', 'name', name || 'All services'),
    staleSince && element('span', 'tag', 'stale'),
    element('span', listed && name && !tally.UP ? 'count alarm' : 'count', count),
    meter(tally));
}

export function showServices(view) {
  const selected = place().get('service') ?? '';
  const rows = [{ name: '', tally: view.fleet, listed: !view.loading }, ...view.services]
    .map(row => ({ ...row, current: row.name === selected }));
  // The list is one stop for Tab, however long it is.
  (rows.find(row => row.current) ?? rows[0]).tabStop = true;
  setText(byId('service-count'), number(view.services.length));
  reconcile(list, rows, row => row.name, create, draw);
}
