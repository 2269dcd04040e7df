/* The Varlink interface definitions, as strings. Their text is that of the two .varlink files in this
 * folder. */
#pragma once

extern const char manager_interface[], service_interface[];
