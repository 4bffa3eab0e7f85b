/*
 * CloudEvents 1.0: its attributes, its JSON format and its HTTP headers. Inside the platform an
 * event's attributes are `ce-` fields that are not percent-encoded, and Content-Type.
 */
#pragma once

#include "abi/bounds.h"
#include "http/failure.h"

#include <jansson.h>
#include <stdbool.h>

#define CLOUDEVENT_PREFIX "ce-"
#define CLOUDEVENT_VERSION "1.0"
#define CLOUDEVENT_DATA_TYPE "datacontenttype"
#define CLOUDEVENT_ANY_FORMAT "application/cloudevents"
#define CLOUDEVENT_JSON_FORMAT CLOUDEVENT_ANY_FORMAT "+json"
/* Of what is parsed as JSON, which holds the event loop up. */
#define CLOUDEVENT_MAX_JSON SURE_MIB

/* attributes.c. Attributes are a JSON object of strings. */

/* Whether a field is an attribute: Content-Type, or one with the prefix. */
bool cloudevent_is_attribute(const char *field_name);
enum http_failure cloudevent_add_field(json_t *attributes, const char *name, const char *value);
enum http_failure cloudevent_add(json_t *attributes, const char *name, const char *value);
/* NULL if absent. */
const char *cloudevent_get(const json_t *attributes, const char *name);
enum http_failure cloudevent_check(const json_t *attributes);
/* Gives it those that it lacks of specversion, id, source, type and time. */
bool cloudevent_complete(json_t *attributes, const char *app, const char *topic);
/* Whether a Content-Type, which may be NULL, is this one but for its parameters. */
bool cloudevent_type_is(const char *content_type, const char *wanted);
bool cloudevent_type_is_structured(const char *content_type);

/* json_format.c */

/* Adds its attributes, and replaces the text with its data, which is never longer. */
enum http_failure cloudevent_parse(char *text, size_t *size, json_t *attributes);
/* The data may change as it is read. The caller frees the result, which is NULL without memory. */
char *cloudevent_print(json_t *attributes, const char *data, size_t size);
