// Counts to ten, with a call for each step. Each export is one way to use a service binding.
const CALLS = 10;

async function count(next) {
    let number = 0;
    for (let i = 0; i < CALLS; i++) number = await next(number);
    return new Response(`${number}`);
}

// The number goes in the URL, which costs less than a body.
export const fetch = {
    fetch: (_, env) => count(async (n) => (await env.HTTP.fetch(`http://next/${n}`)).text()),
};

export const rpc = {
    fetch: (_, env) => count((n) => env.RPC.next(n)),
};

// All ten calls go to one stub, and so share one invocation of the callee.
export const stub = {
    async fetch(_, env) {
        using next = env.RPC.open();
        return await count((n) => next(n));
    },
};
