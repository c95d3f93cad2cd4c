//! Number theory over an engine. Nothing here sees a device or a file.
