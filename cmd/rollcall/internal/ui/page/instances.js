import { arrowKeys, byId, element, fill, itemOf, reconcile, setText } from './dom.js';
import { number, statusNames } from './format.js';
import { go, place } from './place.js';

const table = byId('instances');
const filters = ['status', 'version', 'zone'];
const keptNote = 'not seen since the outage';
let page = 0;

arrowKeys(table, 'button');
byId('previous').addEventListener('click', () => go({ page: page - 1 }));
byId('next').addEventListener('click', () => go({ page: page + 1 }));
byId('clear').addEventListener('click', () => go(Object.fromEntries(filters.map(key => [key, null]))));
byId('close').addEventListener('click', () => byId('details').close());

function showDetails(instance) {
  const terms = pairs => pairs.flatMap(([key, value]) => [element('dt', '', key), element('dd', '', String(value))]);
  setText(byId('details-heading'), instance.id);
  fill(byId('record'), ...terms([
    ['Service', instance.service],
    ['Address', `${instance.secure ? 'https' : 'http'}://${instance.address}`],
    ...Object.entries(instance.ports ?? {}).map(([name, port]) => [`Port ${name}`, port]),
    ['Status', statusNames[instance.status] + (instance.kept ? `, ${keptNote}` : '')],
    ['Weight', instance.weight],
  ]));
  fill(byId('metadata'), ...terms(Object.entries(instance.metadata)));
  byId('details').showModal();
}

function create() {
  const button = element('button', 'link');
  const row = element('tr', '', element('td', '', button));
  button.addEventListener('click', () => showDetails(itemOf(row)));
  return row;
}

function draw(row, instance) {
  const { version, zone, ...rest } = instance.metadata;
  const [address, ...others] = row.cells;
  setText(address.firstChild, instance.address);
  address.firstChild.tabIndex = instance.tabStop ? 0 : -1;
  const kept = instance.kept && Object.assign(element('span', 'tag', 'kept'), { title: keptNote });
  others.forEach(cell => cell.remove());
  row.append(
    element('td', 'service', instance.service),
    element('td', 'status', element('span', `dot ${instance.status}`, statusNames[instance.status]), kept),
    element('td', '', version),
    element('td', '', zone),
    element('td', 'number', String(instance.weight)),
    element('td', 'metadata', ...Object.entries(rest).slice(0, 8).map(pair => element('span', 'chip', pair.join('=').slice(0, 200)))));
}

function whyEmpty(view, here) {
  if (view.loading || (view.selected && !view.selected.listed && !view.selected.problem)) return 'Waiting for the registry.';
  if (view.selected ? !view.selected.listed : view.outage && !view.services.length) return 'The registry has given no list.';
  if (here.get('service') && !view.selected) return 'The registry lists no service by this name.';
  return here.get('q') || filters.some(key => here.has(key)) ? 'No instance matches.' : 'No instance is registered.';
}

export function showInstances(view) {
  const here = place();
  page = view.page;
  table.classList.toggle('one-service', Boolean(here.get('service')));
  const rows = view.instances.map((instance, at) => ({ ...instance, tabStop: at === 0 }));
  reconcile(table.tBodies[0], rows, row => `${row.service} ${row.id}`, create, draw);

  const from = view.page * view.pageSize;
  setText(byId('range'), rows.length ? `${number(from + 1)}–${number(from + rows.length)} of ${number(view.matching)}` : '');
  byId('previous').disabled = page === 0;
  byId('next').disabled = from + rows.length >= view.matching;
  byId('no-instances').hidden = rows.length > 0;
  setText(byId('no-instances'), whyEmpty(view, here));

  const active = filters.filter(key => here.has(key)).map(key => `${key}=${here.get(key)}`);
  byId('clear').hidden = !active.length;
  setText(byId('clear'), `Clear ${active.join(', ')}`);
}
