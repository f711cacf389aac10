// `crypto.randomUUID` exists only over HTTPS and on localhost.

export const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
