#pragma once

#define WPD_VERSION "0.1.0"
