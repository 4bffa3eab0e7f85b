/*
 * An app's log on disk: STATE/logs/APP.log, and the half before it, APP.log.1. A line is
 * "TIME APP/FUNCTION", then ": " and what the function printed, or " " and what the agent says.
 *
 * One thread does all the I/O, and keeps no file open. A disk that is slow or full loses lines,
 * and the log says how many.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LOG_FOLDER "logs"
#define LOG_NEWER ".log"
#define LOG_OLDER ".log.1"

struct log_file;

/* Until this, nothing is kept. If it fails, says why on standard error. */
bool log_file_start(int state);
/* Gives the disk a last moment to take what is waiting. */
void log_file_stop(void);

/* All who open an app's file share it. */
struct log_file *log_file_open(const char *app);
struct log_file *log_file_share(struct log_file *file);
void log_file_close(struct log_file *file);

/* Adds the time and a newline. The text starts with APP/FUNCTION, and has been escaped. */
void log_file_append(struct log_file *file, const char *text, size_t size);

/* These are for the operator's commands, and wait for the disk. */
bool log_file_exists(const char *app);
/* Deletes an app's files. Those who have opened them before add no more. */
void log_file_purge(const char *app);
