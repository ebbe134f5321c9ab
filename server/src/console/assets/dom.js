// What the console's scripts share.

/**
 * @template {Element} T
 * @param {ParentNode} root
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T[]}
 */
export function all(root, selector, type) {
  return [...root.querySelectorAll(selector)].flatMap((it) => (it instanceof type ? [it] : []));
}

/**
 * The message in a response that refuses a request.
 * @param {Response} response
 * @returns {Promise<string>}
 */
export async function problemIn(response) {
  const text = await response.text();
  const page = new DOMParser().parseFromString(text, "text/html");
  return page.getElementById("problem")?.textContent ?? text;
}
