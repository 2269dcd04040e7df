#pragma once

#define WPD_VERSION "0.2.1"
