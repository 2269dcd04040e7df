/* The text of the two .varlink files beside this one. */
#pragma once

extern const char manager_interface[], service_interface[];
