#include "remote/link.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/numbers.h"
#include "os/mapping.h"

// The first allows for typing a password.
enum { SECONDS_TO_CONNECT = 120, SECONDS_OF_SILENCE = 30 };

#define MARK "tensortap:"

// The one command that a device's shell is given. Whatever varies comes on its standard input, so
// no name can become part of it. It has no character that any login shell reads inside quotes.
static const char script[] =
    "exec sh -c '"
    "set -f; umask 077; s=$(uname -s); c=$(cat /sys/devices/soc0/machine 2>/dev/null); "
    "d=${XDG_CACHE_HOME:-${HOME:-/var/tmp}/.cache}/tensortap/device; "
    "if [ -e /system/bin/linker64 ]; then s=android; c=$(getprop ro.soc.model); "
    "[ -w /data/local/tmp ] && d=/data/local/tmp/tensortap-device; "
    "elif [ -e /lib/ld-linux-aarch64.so.1 ] || [ -e /lib64/ld-linux-x86-64.so.2 ]; then s=linux; "
    "elif [ $s = Linux ]; then s=musl; fi; "
    "echo; echo " MARK " $s $(uname -m) $c; "
    "read -r worker size libraries && read -r launcher || exit; "
    "mkdir -p \"$d\" && cd \"$d\" && [ -O . ] && mkdir -p $libraries || "
    "{ echo " MARK " \"$d\"; exit; }; "
    "find . -type f -mtime +30 -exec rm -f {} + 2>/dev/null; "
    "if [ -x $worker ]; then echo " MARK " has; else echo " MARK " wants; "
    "trap \"rm -f $worker.$$; exit 1\" EXIT HUP; head -c $size >$worker.$$ && "
    "[ $(wc -c <$worker.$$) = $size ] && chmod 700 $worker.$$ && mv $worker.$$ $worker || exit; "
    "fi; "
    "export TMPDIR=\"$PWD\" "
    "LD_LIBRARY_PATH=\"$PWD/$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}\"; "
    "exec $launcher ./$worker " TAP_WORKER_FLAG "'";

void tap_link_close(tap_link *link, double seconds) {
    tap_process_stop(&link->process, seconds);
    tap_connection_release(&link->connection);
    tap_device_libraries_release(&link->libraries);
    tap_arena_release(&link->arena);
    *link = (tap_link){0};
}

static tap_text stop(tap_link *link) {
    // A program that has closed its output is about to exit, and its status tells why.
    const bool is_leaving = link->connection.state == TAP_STREAM_CLOSED;
    return tap_process_stop(&link->process, is_leaving ? 1 : 0).text;
}

tap_status tap_link_explain(tap_link *link, tap_status status) {
    const tap_stream_result state = link->connection.state;
    if (state == TAP_STREAM_OK) {
        return status;
    }
    tap_status_free(status);
    const tap_text ending = stop(link);
    link->connection.state = TAP_STREAM_OK;
    if (!link->is_device) {
        return tap_fail(TAP_IO_FAILED,
                        "the connection to '%s' was lost, and it %s; this says nothing about the "
                        "model, so try again",
                        link->name, ending.chars);
    }
    return tap_fail(TAP_DEVICE_FAILED,
                    "the link to %s %s; this says nothing about the model, so check the connection "
                    "and try again",
                    link->name, state == TAP_STREAM_CLOSED ? "was lost" : "has stopped answering");
}

tap_status tap_link_transfer(tap_link *link, const char *name, tap_bytes bytes) {
    enum { STEP = 256 << 10 };
    const tap_transfer_observer *observer = &link->observer;
    for (size_t sent = 0, step = 1; step; sent += step) {
        if (observer->on_progress) {
            observer->on_progress(observer->user, name, sent, bytes.size);
        }
        step = tap_min_size(STEP, bytes.size - sent);
        TAP_TRY(step ? tap_send_bytes(&link->connection, bytes.data + sent, step) : NULL);
    }
    return NULL;
}

static tap_status start(tap_link *link, const char *const *words) {
    link->program = *words;
    TAP_TRY(tap_arena_keep(&link->arena, &link->name));
    TAP_TRY(tap_process_start(words, &link->process));
    link->connection.stream = &link->process.stream;
    link->process.stream.patience = SECONDS_TO_CONNECT;
    return NULL;
}

// `worker` is its path on this machine.
static tap_status shake_hands(tap_link *link, const char *worker) {
    const tap_stream *stream = &link->process.stream;
    const tap_text ours = tap_handshake();
    tap_text theirs = {0};
    tap_frame_header header;
    TAP_REQUIRE(!tap_stream_read(stream, &header, sizeof header) &&
                    header.kind == TAP_FRAME_HANDSHAKE && header.size < sizeof theirs.chars &&
                    !tap_stream_read(stream, theirs.chars, header.size),
                "'%s' gave no handshake and %s", worker,
                tap_process_stop(&link->process, 1).text.chars);
    TAP_REQUIRE(strcmp(theirs.chars, ours.chars) == 0, "'%s' is of %s, but this is %s", worker,
                theirs.chars, ours.chars);
    link->process.stream.patience = link->is_device ? SECONDS_OF_SILENCE : 0;
    return NULL;
}

tap_status tap_link_open_here(const char *program, tap_link *link) {
    link->name = program;
    tap_status status = start(link, (const char *[]){program, TAP_WORKER_FLAG, NULL});
    TAP_TRY_IN(
        status ? status : shake_hands(link, program),
        "set TENSORTAP_WORKER to this version's tensortap-worker, or to nothing to do without");
    return NULL;
}

static tap_status start_shell(tap_link *link, const char *device) {
    // ssh may put the name into a command of the user's, such as a ProxyCommand.
    static const char host_characters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@._-:[]%/+";
    const char *colon = strchr(device, ':');
    const char *name = colon ? colon + 1 : "";
    const bool is_ssh = strncmp(device, "ssh:", 4) == 0;
    TAP_REQUIRE(strcmp(device, "adb") == 0 ||
                    ((is_ssh || strncmp(device, "adb:", 4) == 0) && *name),
                "there is no device '%s'; give adb, adb:SERIAL or ssh:HOST", device);
    TAP_REQUIRE(*name != '-' && (!is_ssh || !name[strspn(name, host_characters)]),
                "'%s' is not the name of a %s; options belong in %s's own configuration", name,
                is_ssh ? "host" : "device", is_ssh ? "ssh" : "adb");
    const char *const ssh[] = {"ssh", "-T", "--", name, script, NULL};
    const char *const adb[] = {"adb", "-s", name, "shell", "-T", script, NULL};
    const char *const only_adb[] = {"adb", "shell", "-T", script, NULL};
    tap_status status = start(link, is_ssh ? ssh : *name ? adb : only_adb);
    if (tap_status_code(status) != TAP_IO_FAILED) {
        return status;
    }
    tap_status missing =
        tap_fail(TAP_DEVICE_FAILED, "%s; put it on the PATH (on Debian, 'apt install %s')",
                 tap_status_message(status), is_ssh ? "openssh-client" : "adb");
    tap_status_free(status);
    return missing;
}

// Gives the rest of the script's next line, and skips whatever else a login prints.
static tap_status read_answer(tap_link *link, tap_text *answer) {
    enum { MOST_BYTES = 1 << 16 };
    char line[sizeof MARK + sizeof *answer] = "";
    for (size_t total = 0, length = 0; total < MOST_BYTES; total++) {
        char next = 0;
        TAP_TRY(tap_receive_bytes(&link->connection, &next, 1));
        if (next != '\n') {
            line[length] = next;
            length += length + 1 < sizeof line;
            continue;
        }
        line[length] = '\0';
        if (strncmp(line, MARK " ", sizeof MARK) == 0) {
            memcpy(answer->chars, line + sizeof MARK, sizeof answer->chars);
            return NULL;
        }
        length = 0;
    }
    return tap_fail(TAP_DEVICE_FAILED,
                    "the shell on %s prints without end; quieten its start-up files", link->name);
}

static tap_status read_platform(tap_link *link) {
    tap_platform *platform = &link->platform;
    tap_text answer = {""};
    tap_status status = read_answer(link, &answer);
    if (link->connection.state) {
        tap_status_free(status);
        const tap_text ending = stop(link);
        link->connection.state = TAP_STREAM_OK;
        return tap_fail(
            TAP_DEVICE_FAILED,
            "there is no link to %s: %s %s; check that %s, and that the device has a POSIX shell",
            link->name, link->program, ending.chars,
            strcmp(link->program, "ssh") == 0 ? "ssh logs in there" : "'adb devices' lists it");
    }
    sscanf(answer.chars, "%15s %15s %31s", platform->system, platform->processor, platform->soc);
    return status;
}

static tap_status send_worker(tap_link *link, tap_bytes worker) {
    const char *launcher = getenv("TENSORTAP_DEVICE_LAUNCHER");
    launcher = launcher ? launcher : "";
    TAP_REQUIRE(!strchr(launcher, '\n'), "TENSORTAP_DEVICE_LAUNCHER must be one line");
    const char *lines = tap_arena_format(
        &link->arena, "worker-%016" PRIx64 " %zu %s\n%s\n", tap_hash(worker.data, worker.size),
        worker.size, link->libraries.folder ? link->libraries.folder : "models", launcher);
    TAP_CHECK_ALLOC(lines);
    TAP_TRY(tap_send_bytes(&link->connection, lines, strlen(lines)));
    tap_text answer = {""};
    TAP_TRY(read_answer(link, &answer));
    if (strcmp(answer.chars, "wants") == 0) {
        return tap_link_transfer(link, "the worker", worker);
    }
    return strcmp(answer.chars, "has") == 0
               ? NULL
               : tap_fail(
                     TAP_DEVICE_FAILED,
                     "cannot keep files in '%s' on %s; make it a folder of the user's own there",
                     answer.chars, link->name);
}

static tap_status find_files(tap_link *link, const tap_options *options, tap_link_need need,
                             const char **worker) {
    tap_status status =
        tap_find_device_worker(&link->platform, need != TAP_NEEDS_CPU, &link->arena, worker);
    if (need == TAP_NEEDS_WHAT_THERE_IS && tap_dismiss(&status, TAP_DEVICE_FAILED)) {
        return tap_find_device_worker(&link->platform, false, &link->arena, worker);
    }
    return status || need == TAP_NEEDS_CPU
               ? status
               : tap_find_device_libraries(&link->platform, options->qnn_path, &link->arena,
                                           &link->libraries);
}

tap_status tap_link_open_device(const tap_options *options, tap_link_need need, tap_link *link) {
    *link = (tap_link){
        .name = options->device, .is_device = true, .observer = options->transfer_observer};
    TAP_TRY(start_shell(link, options->device));
    TAP_TRY(read_platform(link));
    link->process.stream.patience = SECONDS_OF_SILENCE;
    const char *path = NULL;
    TAP_TRY(find_files(link, options, need, &path));
    tap_bytes worker;
    TAP_TRY(tap_map_file(path, &worker));
    tap_status status = send_worker(link, worker);
    tap_unmap_file(&worker);
    TAP_TRY(tap_link_explain(link, status));
    status = shake_hands(link, path);
    if (status) {
        tap_status failure = tap_fail(
            TAP_DEVICE_FAILED,
            "the link to %s was lost, or the worker cannot run there: %s; if it is the worker, "
            "name one that is built for that system from this version in TENSORTAP_DEVICE_WORKER",
            link->name, tap_status_message(status));
        tap_status_free(status);
        return failure;
    }
    return NULL;
}
