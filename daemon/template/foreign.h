/* Refuses the syntax of GNU parallel that map lacks. Left as text, it would give every job the same file
 * name or the same GPU. Braces that are likely to be meant as text pass, as in ${x}, awk, JSON and a{2}. */
#pragma once

#include "template/template.h"

/* Returns NULL, or what is not supported and what to write instead, for the caller to free. */
char *foreign_syntax_check(Template template);
