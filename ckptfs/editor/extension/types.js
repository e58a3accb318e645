// What the child process answers. The fields are those of the Python API.

/**
 * @typedef {object} State
 * @property {"starting" | "closed" | "untrusted" | "broken" | "new" | "unmounted" | "dead"
 *   | "failing" | "protected"} kind
 * @property {string[]} warnings
 * @property {string[]} [guards]
 * @property {string} [root] The workspace's top folder.
 * @property {string} [folder] The editor's folder, with links resolved.
 * @property {string} [fingerprint]
 *
 * @typedef {{path: string, change: string, old_path: string | null}} ChangedPath
 * @typedef {Record<string, unknown>} Selection
 *
 * @typedef {object} Listed
 * @property {"file" | "link" | "directory"} type
 * @property {string | null} old_mode
 * @property {string | null} mode
 * @property {number | null} added How many lines, if it is text and they were counted.
 * @property {string[]} undo_paths
 * @typedef {ChangedPath & Listed} ListedFile
 * @typedef {{files: ListedFile[], is_counted: boolean, unlisted: number, notes: string[]}} Listing
 *
 * @typedef {object} Hunk
 * @property {string} id
 * @property {string} actor
 * @property {number | null} turn
 * @property {string | null} prompt
 * @property {number} start From 1.
 * @property {number} lines
 * @property {string} patch A unified hunk, or one line of words.
 * @property {string[]} comments Those that the agent has not been given yet.
 * @property {string | null} row
 * @property {{actor: string, row: string | null, prompt: string}[]} turns Oldest first.
 *
 * @typedef {{line: number, is_shown: boolean, written: number[]}} Place Its lines count from 0.
 *
 * @typedef {ChangedPath & {hunks: Hunk[], gone_folder: string | null}} ReviewFile
 *
 * @typedef {object} Row
 * @property {"turn" | "command" | "checkpoint" | "thinned"} kind
 * @property {string} id
 * @property {string} session_mark
 * @property {string} title
 * @property {string} started
 * @property {string | null} ended
 * @property {string} back_to
 * @property {string | null} actor
 * @property {string | null} prompt
 * @property {string | null} name
 * @property {string} changed
 * @property {boolean} undone
 * @property {ChangedPath[]} files
 * @property {{path: string, sentence: string}[]} effects What it destroyed.
 * @property {number} more_effects
 * @property {{action: string, path: string, guard: string}[]} refused
 * @property {{path: string}[]} checkouts There are none if the workspace has only one.
 * @property {string} where
 * @property {number[]} checkpoints
 * @property {Selection | null} selection
 *
 * @typedef {object} Outcome
 * @property {boolean} applied
 * @property {string | null} row
 * @property {string} scope
 * @property {ChangedPath[]} changes
 * @property {{path: string, reason: string, line: number | null,
 *   result: "skipped" | "partly" | "markers"}[]} conflicts
 * @property {{path: string, reason: string, hint: string}[]} left_alone
 * @property {string[]} warnings
 * @property {string[]} git
 * @property {string | null} patch
 * @property {string | null} resume
 * @property {string} plan
 *
 * @typedef {object} Version
 * @property {string} ref
 * @property {string | null} row
 * @property {string} path
 * @property {string} change
 * @property {string | null} time
 * @property {string | null} actor
 * @property {string | null} command
 * @property {number | null} size
 * @property {string | null} not_kept
 * @property {number} [files] How many there were in a deleted folder.
 *
 * @typedef {object} BlamedLine
 * @property {string} text
 * @property {string | null} row
 * @property {string} actor
 * @property {string} command
 * @property {string | null} prompt
 * @property {string | null} time
 */

module.exports = {};
