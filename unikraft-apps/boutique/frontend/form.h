/* Required form fields. On false, the visit's problem names the field by its label. */
#ifndef BOUTIQUE_FORM_H
#define BOUTIQUE_FORM_H

#include "visit.h"

#define FORM_TEXT(visit, name, label, array) form_text(visit, name, label, array, sizeof(array))
bool form_text(struct visit *visit, const char *name, const char *label, char *text, size_t size);
bool form_number(struct visit *visit, const char *name, const char *label, unsigned least,
                 unsigned most, uint32_t *number);

#endif
