#pragma once

#define WPD_VERSION "0.3.0"
