"""Parses lines of OTLP's JSON by the real protobuf definitions, and prints the spans in them."""

import base64
import json
import sys

from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def with_protobuf_ids(fields):
    """OTLP writes these in hexadecimal, where protobuf's own JSON has base64."""
    for key in fields.keys() & {"traceId", "spanId", "parentSpanId"}:
        fields[key] = base64.b64encode(bytes.fromhex(fields[key])).decode()
    return fields


def attributes_of(owner):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in owner.attributes}


def spans_in(line):
    fields = json.loads(line, object_hook=with_protobuf_ids)
    for group in json_format.ParseDict(fields, ExportTraceServiceRequest()).resource_spans:
        for span in (span for scope in group.scope_spans for span in scope.spans):
            yield {
                "trace": span.trace_id.hex(),
                "id": span.span_id.hex(),
                "parent": span.parent_span_id.hex(),
                "name": span.name,
                "kind": span.SpanKind.Name(span.kind),
                "start": span.start_time_unix_nano,
                "end": span.end_time_unix_nano,
                "failed": span.status.code == span.status.STATUS_CODE_ERROR,
                **attributes_of(group.resource),
                **attributes_of(span),
            }


json.dump([span for line in sys.stdin for span in spans_in(line)], sys.stdout)
