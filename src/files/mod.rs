//! The text files of a work folder.
