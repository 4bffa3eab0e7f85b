#!/bin/sh
# Events over MQTT, beside the same handlers as processes around mosquitto. See --help.
exec "$(dirname "$0")/harness/run.sh" bench.events "$@"
