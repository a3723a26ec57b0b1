// A part of the prelude: stands in for a large list or dictionary, and fetches only what the script looks at.
"use strict";
(function ({ Array, Map, Object, Proxy, Reflect, String, WeakMap, ask, differs, encode, list, parse, stringify }) {
  const { defineProperty } = Object;
  const FEW_QUESTIONS = 8, ITEMS_PER_QUESTION = 50, ASSIGNMENTS_PER_QUESTION = 5;
  // These methods touch few items. Any other is likely to go through all.
  const LOCAL_METHODS = ["push", "at", "slice", "constructor"];
  const asMember = (value) => ({ __proto__: null, value, writable: true, enumerable: true, configurable: true });
  const states = new WeakMap();

  // `json` is what the host holds. A member that the script has assigned has none.
  function received(key, answer) {
    if (answer[0] === "*") return { value: proxyFor(answer) };
    // The digits of a long fraction are remembered under its key.
    return { value: parse(`{${stringify(key)}:${answer}}`)[key], json: answer };
  }

  function proxyFor(answer) {
    let [number, size, isArray] = parse(answer.slice(1));
    const target = isArray ? [] : {}, members = new Map(), state = { __proto__: null, members, isArray };
    let questions = FEW_QUESTIONS + size / ITEMS_PER_QUESTION;
    const isKey = (key) => typeof key === "string" && (!isArray || String(key >>> 0) === key);

    // From here on the proxy has no traps, and passes everything to a plain value.
    function load() {
      if (state.json !== undefined) return target;
      const json = ask('"whole"', number), whole = parse(json);
      if (isArray) for (let index = 0; index < whole.length; index++) target[index] = whole[index];
      else for (const key of Object.keys(whole)) defineProperty(target, key, asMember(whole[key]));
      for (const [key, member] of members) defineProperty(target, key, asMember(member.value));
      for (const name of Object.keys(traps)) delete traps[name];
      state.json = json;
      return target;
    }
    // Gives nothing if the answer is to come from `target`.
    function find(key) {
      if (!isKey(key)) return undefined;
      if (members.has(key) || (isArray && key >= size)) return members.get(key);
      if (--questions < 0) return void load();
      const found = ask('"member"', number, isArray ? key : stringify(key));
      return found === "?" ? undefined : members.set(key, received(key, found)).get(key);
    }
    const traps = {
      __proto__: null,
      get(_, key, receiver) {
        if (isArray && key === "length") return size;
        if (isArray && !isKey(key) && key in target && !LOCAL_METHODS.includes(key)) load();
        const member = find(key);
        return member ? member.value : Reflect.get(target, key, receiver);
      },
      has: (_, key) => find(key) !== undefined || key in target,
      getOwnPropertyDescriptor(_, key) {
        if (!isKey(key)) load();
        const member = find(key);
        return member ? asMember(member.value) : Reflect.getOwnPropertyDescriptor(target, key);
      },
      set(_, key, value, receiver) {
        if (receiver === proxy && isArray && key === "length" && value === size) return true;
        // Many changes cost less as one whole value.
        questions -= 1 / ASSIGNMENTS_PER_QUESTION;
        if (questions < 0 || receiver !== proxy || !isKey(key) || key in target || (isArray && key > size)) {
          return Reflect.set(load(), key, value, receiver);
        }
        if (isArray && +key === size) size++;
        members.set(key, { value, isAssigned: true });
        return true;
      },
    };
    for (const name of ["ownKeys", "defineProperty", "deleteProperty", "preventExtensions", "setPrototypeOf"]) {
      traps[name] = (_, ...rest) => Reflect[name](load(), ...rest);
    }
    const proxy = new Proxy(target, traps);
    states.set(proxy, Object.assign(state, { load }));
    return proxy;
  }

  // What JSON leaves out of a dictionary is only right when it is written with its owner.
  const needsOwner = ({ value }) => value === undefined || typeof value === "function" || typeof value === "symbol";

  // Each change is the keys that lead to a part, and its new value.
  function changesIn(member, path, changes) {
    const state = member.isAssigned ? undefined : states.get(member.value);
    if (state && state.json === undefined && [...state.members.values()].some(needsOwner)) state.load();
    if (state && state.json === undefined) {
      for (const [key, inner] of [...state.members]) changesIn(inner, [...path, state.isArray ? +key : key], changes);
    } else if (member.isAssigned || (typeof member.value === "object" && member.value)) {
      const json = encode(member.value, path.length, path[path.length - 1]);
      if (member.isAssigned || differs(json, state?.json ?? member.json)) changes.push(list([stringify(path), json]));
    }
    return changes;
  }
  return { proxyFor, changesIn: (proxy) => changesIn({ value: proxy }, [], []), whole: (proxy) => states.get(proxy).json };
})
