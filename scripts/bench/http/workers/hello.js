// As the hello example, but it parses the URL only if there is a query.
export default {
    fetch({ url }) {
        const name = url.includes("?") ? new URL(url).searchParams.get("name") : null;
        return new Response(`Hello, ${name ?? "world"}!\n`);
    },
};
