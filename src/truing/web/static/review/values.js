// Reading amounts and dates as truing/policy/values.py does, so that no key waits for the server.
// This only prompts the reviewer: the server reads what is sent for itself. A test compares the two.

export const NOT_PRESENT = "not present";
export const inWords = (value) => (value === NOT_PRESENT ? "Not present" : value);
export const TYPES = {
  money: { hint: "An amount", doubt: "That is not plainly one amount. Write it as 1250.00" },
  date: { hint: "A date", doubt: "That is not plainly one date. Write it as 2025-03-31" },
};

const CURRENCIES = new Map(Object.entries(JSON.parse(document.getElementById("desk").dataset.currencies)));
const MONEY = /^([^\d.,]*(?:(?<=\p{L})\.)?[^\d.,]*)([.,]?\d(?:[\d.,' ’]*\d)?)(\D*)$/u;

/** Text with case, spacing, width and the way accents are composed set aside. */
export const textKey = (text) =>
  text
    .normalize("NFC")
    .replace(/[\uff01-\uff5e]/g, (wide) => String.fromCharCode(wide.charCodeAt() - 0xfee0))
    .replace(/[\u200b\ufeff]/g, "")
    .replace(/\s+/g, " ")
    .trim()
    .toLowerCase()
    .replaceAll("ß", "ss")
    .replaceAll("ς", "σ");

function currenciesNamed(dotted) {
  const word = dotted.replace(/\.+$/, "");
  const [, before, sign, after] = word.match(/^(\p{L}{0,3})(\p{Sc})(\p{L}{0,3})$/u) ?? [];
  if (CURRENCIES.has(word) || !sign || (before && after)) return CURRENCIES.get(word) ?? [];
  const codes = (CURRENCIES.get(sign) ?? []).filter((code) => code.startsWith((before + after).toUpperCase()));
  return codes.length ? codes : [word];
}

/** Write digits whose decimal mark is `mark` in the standard form, or give null if they do not fit it. */
function amountWith(mark, digits) {
  const group = mark === "." ? "[, '’]" : "[. '’]";
  const parts = digits.match(`^(\\d*|[1-9]\\d{0,2}(?:${group}\\d{2,3})*${group}\\d{3})(?:[${mark}](\\d+))?$`);
  return parts && `${BigInt(parts[1].replace(/\D/g, ""))}.${(parts[2] ?? "").replace(/0+$/, "").padEnd(2, "0")}`;
}

function readMoney(key, { mark }) {
  const [, before, digits, after] = (key.length <= 60 && key.replaceAll("−", "-").match(MONEY)) || [];
  if (!digits) return null;
  const around = `${before} ${after}`.replace(/[,.]-/g, "");
  const words = around.match(/[^-+() ]+/g) ?? [];
  const named = words.filter((word) => /[^.]/.test(word)).map(currenciesNamed);
  const currencies = named[0]?.filter((code) => named.at(-1).includes(code));
  if (words.length > 2 || currencies?.length === 0) return null;
  const [byPoint, byComma] = [amountWith(".", digits), amountWith(",", digits)];
  if (byPoint && byComma && byPoint !== byComma && !mark) return null;
  const amount = mark === "," ? (byComma ?? byPoint) : (byPoint ?? byComma);
  if (!amount) return null;
  const negative = amount !== "0.00" && (around.includes("-") || (around.includes("(") && around.includes(")")));
  const standard = (negative ? "-" : "") + amount;
  return { standard, spoken: standard, currencies };
}

function dayWith(order, parts, months) {
  const [day, month, year] = [..."dmy"].map((letter) => parts[order.indexOf(letter)]);
  if (!/^\d\d?$/.test(day) || !/^(\d\d){1,2}$/.test(year) || year === "0000") return null;
  const century = year.length === 4 ? "" : year < 69 ? "20" : "19";
  const two = (number) => String(Number(number)).padStart(2, "0");
  const iso = `${century}${year}-${two(months[month] ?? month)}-${two(day)}`;
  return new Date(iso).toJSON()?.startsWith(iso) ? iso : null;
}

function readDate(key, { order, months }) {
  const text = key
    .replace(/(?<=\d)(st|nd|rd|th)(?![\p{L}\d])|(?<![\p{L}\d])(of|de)(?![\p{L}\d])|[ t]00:00(:00(\.0+)?)?$/gu, " ")
    .replace(/^((?:19|20)\d\d)(\d\d)(\d\d)$/, "$1-$2-$3");
  const parts = text.match(/\d+|[\p{L}_]+/gu);
  if (parts?.length !== 3 || text.length > 60) return null;
  const [dmy, mdy, ymd] = ["dmy", "mdy", "ymd"].map((each) => dayWith(each, parts, months));
  const dayFirst = order ? order === "ymd" : /^\d+\. ?\d+\. ?\d+\.?$/.test(text.trim());
  const either = dmy && mdy ? dmy === mdy && dmy : (dmy ?? mdy ?? ymd);
  const standard = { dmy, mdy, ymd }[order] || (dayFirst && dmy) || either;
  if (!standard) return null;
  return { standard, spoken: new Date(standard).toLocaleDateString("en-GB", { dateStyle: "long", timeZone: "UTC" }) };
}

/** Give the `standard` and `spoken` forms of text that is plainly one amount or date, or else null. */
export const read = (text, format) => ({ money: readMoney, date: readDate })[format.type]?.(textKey(text), format) ?? null;

/** Whether two values of a field mean the same. */
export function same(first, second, format) {
  const [one, other] = [read(first, format), read(second, format)];
  if (one && other) {
    const clash = other.currencies && one.currencies?.every((code) => !other.currencies.includes(code));
    return one.standard === other.standard && !clash;
  }
  const key = (text) => (format.type === "identifier" ? textKey(text).replaceAll(" ", "") : textKey(text));
  return key(first) === key(second);
}

/** Whether two lists hold the same things in some order. 5 fits both $5 and €5, so pairs may have to be remade. */
export function sameInAnyOrder(first, second, fits) {
  const partners = new Map();
  const pair = (one, tried) =>
    second.some((other, at) => {
      if (tried.has(at) || !fits(one, other)) return false;
      tried.add(at);
      return (!partners.has(at) || pair(partners.get(at), tried)) && partners.set(at, one);
    });
  return first.length === second.length && first.every((one) => pair(one, new Set()));
}
