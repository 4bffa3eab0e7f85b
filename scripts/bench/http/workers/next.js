// Answers a number with the one after it.
import { WorkerEntrypoint } from "cloudflare:workers";

export default {
    fetch: ({ url }) => new Response(`${Number(url.slice(url.lastIndexOf("/") + 1)) + 1}`),
};

export class Counter extends WorkerEntrypoint {
    next(number) {
        return number + 1;
    }

    open() {
        return (number) => number + 1;
    }
}
