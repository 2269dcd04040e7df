/* Prometheus's text format. */
#pragma once

/* The name gets the prefix "wpd_". */
void print_metric_heading(const char *name, const char *type, const char *help);

/* Prints name="value", for any value. */
void print_metric_label(const char *name, const char *value);
