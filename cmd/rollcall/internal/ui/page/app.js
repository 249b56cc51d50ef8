import { byId, setText } from './dom.js';
import { age, clock, plural } from './format.js';
import { showInstances } from './instances.js';
import { addressWith, place } from './place.js';
import { showServices } from './services.js';
import { showSummary } from './summary.js';
import { showTimeline } from './timeline.js';

const pollEvery = 500;
const patience = 10_000;
const search = byId('search');

let shown = null; // the view on the screen
let shownFor = null; // the query that it answers
let request = new AbortController();
let timer;

function showCondition(state, label, title = '', text = '', cause = '') {
  byId('connection').className = `dot ${state}`;
  setText(byId('connection'), label);
  byId('banner').hidden = !title;
  setText(byId('banner-title'), title);
  setText(byId('banner-text'), text);
  setText(byId('banner-cause'), cause);
}

function showFreshness({ outage, problem, unwatched, selected, loading, services }) {
  if (outage) {
    showCondition('outage', 'Stale', 'The registry cannot be read.', `Lists may be out of date since ${clock(outage)}.`, problem);
  } else if (unwatched) {
    showCondition('UP', 'Live', `${plural(unwatched, 'service')} not shown.`, 'The page follows no more. Use rollcall ls for the others.');
  } else {
    showCondition(loading ? '' : 'UP', loading ? 'Connecting' : 'Live');
  }
  let note = place().get('service') ? '' : plural(services.length, 'service');
  if (selected?.staleSince) {
    note = `Stale for ${age(selected.staleSince)}${selected.problem ? '' : ': some instances have yet to register again'}`;
  } else if (selected?.problem) {
    note = selected.problem;
  }
  byId('note').className = selected && note ? 'warning' : '';
  setText(byId('note'), note);
}

function show(view) {
  document.title = ['Rollcall', view.title].filter(Boolean).join(' · ');
  setText(byId('title'), view.title);
  for (const part of [showServices, showSummary, showInstances, showTimeline]) part(view);
}

// refresh drops any request under way, so that an old answer never replaces a newer one.
async function refresh() {
  clearTimeout(timer);
  request.abort();
  const { signal } = (request = new AbortController());
  const query = place();
  const asked = String(query);
  query.set('seen', asked === shownFor ? shown.revision : '');
  try {
    const response = await fetch(`view?${query}`, { signal: AbortSignal.any([signal, AbortSignal.timeout(patience)]) });
    if (response.status === 200) {
      shown = await response.json();
      shownFor = asked;
      show(shown);
    }
    if (response.ok) showFreshness(shown);
    else showCondition('DOWN', 'Refused', 'This cannot be shown:', (await response.text()).trim());
  } catch (error) {
    if (signal.aborted) return;
    showCondition('DOWN', 'Disconnected', 'rollcall ui does not answer.', 'The page is frozen until it runs again.', error.message);
  }
  if (!signal.aborted && !document.hidden) timer = setTimeout(refresh, pollEvery);
}

function arrive() {
  search.value = place().get('q') ?? '';
  refresh();
}

search.addEventListener('input', () => {
  history.replaceState(null, '', addressWith({ q: search.value || null }));
  refresh();
});
search.addEventListener('keydown', event => {
  if (event.key === 'ArrowDown') {
    event.preventDefault();
    byId('services').firstElementChild?.focus();
  }
});
document.addEventListener('keydown', event => {
  if (event.key === '/' && event.target !== search && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});
document.addEventListener('visibilitychange', refresh);
addEventListener('hashchange', arrive);
arrive();
