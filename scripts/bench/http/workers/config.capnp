using Workerd = import "/workerd/workerd.capnp";

const date :Text = "2026-12-01";

# Each socket is inherited, and is on loopback.
const config :Workerd.Config = (
  services = [
    (name = "internet", network = (allow = [])),  # replaces the default, so no worker reaches out
    (name = "hello", worker = (
      compatibilityDate = .date,
      modules = [(name = "hello.js", esModule = embed "hello.js")],
    )),
    (name = "front", worker = (
      compatibilityDate = .date,
      modules = [(name = "front.js", esModule = embed "front.js")],
      bindings = [
        (name = "HTTP", service = "next"),
        (name = "RPC", service = (name = "next", entrypoint = "Counter")),
      ],
    )),
    (name = "next", worker = (
      compatibilityDate = .date,
      modules = [(name = "next.js", esModule = embed "next.js")],
    )),
  ],
  sockets = [
    (name = "hello", service = "hello"),
    (name = "fetch", service = (name = "front", entrypoint = "fetch")),
    (name = "rpc", service = (name = "front", entrypoint = "rpc")),
    (name = "stub", service = (name = "front", entrypoint = "stub")),
  ],
);
