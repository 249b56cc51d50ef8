// What the page shows is in the address, so that Back and bookmarks work.

export const place = () => new URLSearchParams(location.hash.slice(1));

// addressWith returns the address after the changes, on the first page unless they name one. Null removes a key.
export function addressWith(changes) {
  const next = place();
  for (const [key, value] of Object.entries({ page: null, ...changes })) {
    if (value === null) next.delete(key);
    else next.set(key, value);
  }
  return `#${next}`;
}

export const go = changes => location.assign(addressWith(changes));

export const addressOfService = name => addressWith({ service: name || null, version: null, zone: null, status: null });
