/* The version number that wpd's programs report. */
#pragma once

#define WPD_VERSION "0.5.0"
