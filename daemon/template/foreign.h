/* GNU parallel's syntax that map does not have. Left as text, it would give every job the same file name or
 * the same GPU. Only what cannot be meant as text is refused, so ${x}, awk, JSON and a{2} pass. */
#pragma once

#include "template/template.h"

/* Returns NULL, or what is not supported and what to write instead, for the caller to free. */
char *foreign_syntax_check(Template template);
