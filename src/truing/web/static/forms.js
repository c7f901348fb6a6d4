// After a form was sent: put back what was typed if it was refused, and tidy the address.

import { url } from "./links.js";

const outcome = document.getElementById("outcome");
const { page, action, typed } = outcome?.dataset ?? {};
if (page) history.replaceState(null, "", url(page) + location.hash);
if (typed) restore(new URLSearchParams(JSON.parse(typed)));

function restore(values) {
  const sentTo = (element, name) => element.getAttribute(name) === url(action);
  const wasSent = ({ name, value }) => values.getAll(name).includes(value);
  const candidates = [...document.forms].filter((form) => {
    const buttons = [...form.querySelectorAll("button")];
    const named = buttons.filter(({ name }) => values.has(name));
    const addressed = sentTo(form, "action") || buttons.some((each) => sentTo(each, "formaction"));
    return addressed && (!named.length || named.some(wasSent));
  });
  // Forms for one action differ in their hidden fields, such as the number of a proposal.
  const hidden = (form) => [...form.querySelectorAll("[type=hidden]")].filter(({ name }) => values.has(name));
  const form = candidates.find((each) => hidden(each).every(wasSent));
  if (!form) return keepBelow(values);
  const fields = [...form.querySelectorAll("input:not([type=hidden], [hidden]), select, textarea")];
  for (const field of fields) {
    if (["checkbox", "radio"].includes(field.type)) field.checked = wasSent(field);
    else if (values.has(field.name)) field.value = values.get(field.name);
  }
  for (let fold = form.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  form.before(outcome);
  (fields.find(({ required, value }) => required && !value.trim()) ?? fields[0])?.focus();
  outcome.scrollIntoView({ block: "center" });
}

/** The form is gone, as when a colleague acted first. A person's own words can still be copied. */
function keepBelow(values) {
  const words = values.get("reason") ?? values.get("text");
  if (words?.trim()) outcome.firstElementChild.append(` You had written: “${words}”`);
}
