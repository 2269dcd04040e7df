/* Prints the parts of Prometheus's text format that every metric has. */
#include "view/prometheus.h"

#include <stdio.h>

void print_metric_heading(const char *name, const char *type, const char *help) {
    printf("# HELP wpd_%s %s\n# TYPE wpd_%s %s\n", name, help, name, type);
}

/* The format has no escape for other control characters, so they become question marks. */
void print_metric_label(const char *name, const char *value) {
    printf("%s=\"", name);
    for (; value && *value; value++)
        if (*value == '"' || *value == '\\' || *value == '\n')
            printf("\\%c", *value == '\n' ? 'n' : *value);
        else
            putchar((unsigned char)*value < ' ' ? '?' : *value);
    putchar('"');
}
