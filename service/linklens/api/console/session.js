// Keeps the token. It is never a cookie, so no other page can make the browser send it.

// Two services can stand behind one host, under different prefixes.
const KEY = `linklens-token:${location.pathname}`;

export const token = () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);

export function keepToken(secret, beyondThisTab) {
  (beyondThisTab ? localStorage : sessionStorage).setItem(KEY, secret);
}

export function forgetToken() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
}
