// What a script finds around it: shared globals, the Jitterbit calls, a replayable clock and random numbers.
// This runs in every fresh context, and its value is the function through which the helper begins and ends a script.
(function (exchange) {
  "use strict";
  delete globalThis.__ask;
  // A script may reuse these names; one written for ES5 may well bring a Map of its own.
  const { Array, BigInt, Error, Map, Number, Object, Proxy, Reflect, Set, String, WeakMap } = globalThis;
  const { parse: parseRounding, stringify, rawJSON, isRawJSON } = JSON;
  const { defineProperty, hasOwn, keys, values: valuesOf } = Object;
  const { isSafeInteger, isInteger, MAX_SAFE_INTEGER } = Number;
  const { round } = Math;
  const SHORT_TEXT = 16384;
  const CLOCK_READS_PER_MS = 100;
  let limits, failure, result = "null", logs = [], stepErrors;

  // Loading this file is much of what a short script costs, so rare needs are met by parts that load on first use.
  const evaluate = eval, parts = {};
  const part = (name) => (parts[name] ??= evaluate(ask('"part"', stringify(name)))({
    Array, BigInt, Map, Number, Object, Proxy, Reflect, String, WeakMap,
    ask, differs, encode, globals, isObject, list, parse, rawJSON, read, stringify,
  }));

  // Looking through the result is several times faster than searching the text, or than always using a reviver.
  // What was rounded to a short number was written with a run of zeros or nines.
  function mayHaveRounded(root, text) {
    let hasShort = false, hasLong = false;
    for (const pending = [[root]]; pending.length; ) {
      const members = valuesOf(pending.pop());
      for (let index = members.length; index--; ) {
        const value = members[index];
        if (typeof value === "string") continue;
        if (typeof value === "number") {
          if (value > MAX_SAFE_INTEGER || value < -MAX_SAFE_INTEGER) return true;
          if (value < 1e6 && value > -1e6 && round(value * 1e4) / 1e4 === value) hasShort = true;
          else hasLong = true;
        } else if (typeof value === "object" && value) pending.push(value);
      }
    }
    const isSuspect = hasLong || (hasShort && (text.includes("00000") || text.includes("99999")));
    return isSuspect && /[\d.]{17}/.test(text);
  }
  function parse(text, reviver) {
    if (typeof reviver !== "function") {
      const value = parseRounding(text);
      return mayHaveRounded(value, String(text)) ? parseRounding(text, part("numbers").exactly) : value;
    }
    const { exactly } = part("numbers");
    return parseRounding(text, function (key, value, token) {
      return reviver.call(this, key, exactly(key, value, token), token);
    });
  }
  // A proxy may bring the script's first long fraction while it is being written.
  function stringifyExactly(value, replacer, space) {
    if (parts.numbers?.hasRounded()) return parts.numbers.stringify(value, replacer, space);
    if (parts.proxies && typeof replacer === "function") return part("numbers").stringify(value, replacer, space);
    const json = stringify(value, replacer, space);
    return parts.numbers?.hasRounded() ? parts.numbers.stringify(value, replacer, space) : json;
  }
  JSON.parse = parse;
  JSON.stringify = stringifyExactly;
  defineProperty(BigInt.prototype, "toJSON", {
    value() { return rawJSON(String(this)); }, writable: true, configurable: true,
  });

  const isObject = (value) => typeof value === "object" && value !== null;

  function withinSize(value) {
    if (value.length > limits.size) throw new RangeError(`it is longer than ${limits.size} (limits.value_size)`);
    return value;
  }
  function encode(root, depth = 0, rootKey = "") {
    if (typeof root === "function") throw new TypeError("a function is not data");
    const path = [];
    let room = limits.elements;
    return stringify(root, function (key, value) {
      if (typeof value === "number") {
        if (parts.numbers) value = parts.numbers.withDigits(path.length ? key : rootKey, value);
        return isInteger(value) && !isSafeInteger(value) ? rawJSON(value.toExponential()) : value;
      }
      if (typeof value === "string") return withinSize(value);
      if (!isObject(value) || isRawJSON(value)) return value;
      if (value instanceof Set) value = [...value];
      else if (value instanceof Map) value = Object.fromEntries(value);
      while (path.length && path[path.length - 1] !== this) path.pop();
      if (path.push(value) + depth > limits.depth) throw new RangeError(`it nests deeper than ${limits.depth} levels`);
      if (Array.isArray(value) && (room -= value.length) < 0) {
        throw new RangeError(`its arrays have more than ${limits.elements} elements, an eighth of limits.value_size`);
      }
      return value;
    }) ?? "null";
  }

  // The items are JSON already. Joining gives a flat string, the only kind that can leave QuickJS.
  const list = (items) => ["[", items.join(), "]"].join("");

  function ask(...items) {
    const answer = exchange(list(items));
    if (answer[0] !== "!") return answer;
    const [number, message] = parseRounding(answer.slice(1));
    const error = new Error(message);
    (stepErrors ??= new WeakMap()).set(error, number);
    throw error;
  }

  // Globals by folded name. Each but a short text is fetched when first read; `json` is what the host holds, as far as we know.
  const globals = new Map();

  const receive = (answer) => (answer[0] === "*" ? part("proxies").proxyFor(answer) : parse(answer));
  function fetch(name) {
    const answer = ask('"get"', stringify(name));
    const json = answer.slice(1);
    return { name, value: receive(json), json, isSet: answer[0] === "+", assigned: false, isProxy: json[0] === "*" };
  }
  function read(name) {
    const key = name.toLowerCase();
    let entry = globals.get(key);
    if (!entry) globals.set(key, (entry = fetch(name)));
    const dot = entry.isSet ? -1 : name.lastIndexOf(".");
    const owner = dot > 0 ? read(name.slice(0, dot)) : null;
    if (!isObject(owner) || Array.isArray(owner)) return entry.value;
    const given = name.slice(dot + 1), wanted = given.toLowerCase();
    const member = hasOwn(owner, given) ? given : keys(owner).find((candidate) => candidate.toLowerCase() === wanted);
    return member === undefined ? null : owner[member];
  }
  function write(name, value) {
    const key = name.toLowerCase();
    const isDotted = key.includes(".") && !key.startsWith("jitterbit.");
    if (isDotted && part("members")(name, value ?? null) && (read(name), !globals.get(key).isSet)) return;
    const old = globals.get(key);
    if (old?.isProxy && old.value === value) return void (old.assigned = true);
    globals.set(key, { name: old?.name ?? name, value: value ?? null, isSet: true, assigned: true });
  }
  function differs(json, held) {
    return json !== held && json !== stringifyExactly(parse(held));
  }
  // With `edits`, a large value goes back as the parts of it that have changed.
  function collectChange(entry, changes, edits) {
    if (!entry.assigned && !isObject(entry.value)) return;
    let json;
    try {
      if (entry.isProxy && edits) {
        const changed = parts.proxies.changesIn(entry.value);
        if (entry.assigned || changed.length) edits.push(list([stringify(entry.name), list(changed)]));
        return;
      }
      json = encode(entry.value);
    } catch (error) {
      if (error instanceof Error) error.message = `cannot store $${entry.name}: ${error.message}`;
      throw error;
    }
    if (entry.assigned || differs(json, entry.isProxy ? parts.proxies.whole(entry.value) : entry.json)) {
      changes.push(list([stringify(entry.name), json]));
    }
    entry.json = json;
    entry.assigned = entry.isProxy = false;
  }
  function takeLogs() {
    const taken = list(logs);
    logs = [];
    return taken;
  }
  function globalName(name) {
    const bare = typeof name === "string" ? name.replace(/^\$/, "") : "";
    if (!bare) throw new TypeError('the name of a global must be text such as "$a.b"');
    return bare;
  }

  // Sending every object and long text with every call would make a loop that collects results quadratic,
  // so those go only when an argument or a connection names them. What the call may set is forgotten and fetched again.
  let connectionWords;
  const isInConnection = (key) => (connectionWords ??= new Set(parseRounding(ask('"connections"')))).has(key.split(".")[0]);
  const hostCall = (functionName) => (...values) => {
    const texts = values.filter((value) => typeof value === "string").map((text) => text.toLowerCase());
    const encoded = list(values.map((value) => encode(value)));
    const changes = [], forgotten = [];
    try {
      for (const [key, entry] of globals) {
        const large = isObject(entry.value) || entry.value?.length > SHORT_TEXT;
        const forget = !large || key.startsWith("jitterbit.") || texts.includes("$" + key);
        if (forget || texts.some((text) => text.includes(`[${key}]`)) || isInConnection(key)) collectChange(entry, changes);
        if (forget) forgotten.push(key);
      }
    } finally {
      if (changes.length || logs.length) ask('"store"', list(changes), takeLogs());
    }
    forgotten.forEach((key) => globals.delete(key));
    clockIsStale = true;
    return parse(ask('"call"', stringify(functionName), encoded));
  };

  globalThis.Jitterbit = {
    GetVar: (name) => read(globalName(name)),
    SetVar: (name, value) => write(globalName(name), value),
    ReadFile: hostCall("ReadFile"),
    WriteFile: hostCall("WriteFile"),
    DbExecute: hostCall("DBExecute"),
    DbLookup: hostCall("DBLookup"),
  };
  globalThis.SetScriptResult = (value) => { result = encode(value); };
  globalThis.WriteToOperationLog = (value) => {
    const isData = isObject(value) && !(value instanceof Error);
    const json = encode(isData ? value : String(value ?? ""));
    logs.push(json[0] === '"' ? json : stringify(json));
  };

  // The clock creeps forward with each reading, so that a script which waits for it ends, and always the same way.
  let clockStart = -Infinity, clockReads = 0, clockIsStale = true;
  function now() {
    if (clockIsStale) {
      clockStart = Math.max(Number(ask('"now"')), clockStart + Math.floor(clockReads / CLOCK_READS_PER_MS));
      clockReads = 0;
      clockIsStale = false;
    }
    return clockStart + Math.floor(clockReads++ / CLOCK_READS_PER_MS);
  }
  const SystemDate = Date;
  SystemDate.now = now;
  globalThis.Date = SystemDate.prototype.constructor = new Proxy(SystemDate, {
    apply: () => String(new SystemDate(now())),
    construct: (target, values, derived) => Reflect.construct(target, values.length ? values : [now()], derived),
  });
  for (const name of ["performance", "WeakRef", "FinalizationRegistry", "Atomics"]) delete globalThis[name];

  // The sfc32 generator.
  let a, b, c, counter;
  function randomBits() {
    if (a === undefined) [a, b, c, counter] = parseRounding(ask('"seed"'));
    const bits = (a + b + counter) | 0;
    counter = (counter + 1) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + bits) | 0;
    return bits;
  }
  Math.random = () => ((randomBits() >>> 5) * 2 ** 26 + (randomBits() >>> 6)) / 2 ** 53;

  function describe(thrown) {
    if (thrown instanceof Error) return thrown.name === "Error" && thrown.message ? thrown.message : String(thrown);
    return isObject(thrown) ? encode(thrown) : String(thrown);
  }
  function fail(thrown) {
    if (failure) return;
    let message = "the script threw a value that cannot be shown";
    try { message = String(describe(thrown)); } catch {}
    const stack = thrown instanceof Error ? String(thrown.stack) : "";
    failure = list([stringify(message), stringify(stack), stepErrors?.get(thrown) ?? "null"]);
  }
  defineProperty(globalThis, "__fail", { value: fail });

  function begin(setup) {
    limits = setup.limits;
    for (const [name, value] of setup.known) globals.set(name.toLowerCase(), { name, value, isSet: true });
    for (const name of setup.globals) {
      defineProperty(globalThis, "$" + name, { get: () => read(name), set: (value) => write(name, value) });
    }
    for (const name of setup.locals) {
      const set = (value) => defineProperty(globalThis, name, { value, writable: true })[name];
      const get = () => set(receive(ask('"local"', stringify(name))));
      defineProperty(globalThis, name, { get, set, configurable: true });
    }
  }
  function end() {
    const changes = [], edits = [];
    for (const entry of globals.values()) {
      try { collectChange(entry, changes, edits); } catch (error) { fail(error); }
    }
    return list(['"end"', list(changes), list(edits), takeLogs(), result, failure ?? "null"]);
  }
  return (action, setup) => (action === "begin" ? begin(parseRounding(setup)) : end());
})(__ask);
