import { byId, element, fill, reconcile, setText } from './dom.js';
import { clock, number, plural } from './format.js';

const verbs = { joined: 'joined', left: 'left', changed: 'changed', UP: 'came up', DOWN: 'went down', OUT_OF_SERVICE: 'taken out of service' };
const registryNews = { outage: 'The registry cannot be read', recovered: 'The registry is back' };

function draw(item, { at, kind, service, count, examples }) {
  item.className = kind;
  fill(item,
    element('div', 'when', element('b', '', service || registryNews[kind]), element('time', '', clock(at))),
    service && element('div', '', `${plural(count, 'instance')} ${verbs[kind]}`),
    ...examples.filter(Boolean).map(example => element('div', 'example', example)),
    count > examples.length && element('div', 'example', `and ${number(count - examples.length)} more`));
}

export function showTimeline(view) {
  reconcile(byId('timeline'), view.timeline, burst => burst.key, () => element('li'), draw);
  setText(byId('began'), `${view.timeline.length ? 'Watching' : 'No changes'} since ${clock(view.began)}`);
}
