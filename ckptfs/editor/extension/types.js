// What the child process answers. The fields are those of the Python API.

/**
 * @typedef {object} State
 * @property {"starting" | "closed" | "untrusted" | "broken" | "new" | "unmounted" | "dead"
 *   | "failing" | "protected"} kind
 * @property {string[]} warnings
 * @property {string} [root] The workspace's top folder.
 * @property {string} [folder] The editor's folder, with links resolved.
 * @property {string} [fingerprint]
 *
 * @typedef {{path: string, change: string, old_path: string | null}} ChangedPath
 * @typedef {Record<string, unknown>} Selection
 *
 * @typedef {object} Hunk
 * @property {string} id
 * @property {string} actor
 * @property {number | null} turn
 * @property {string | null} prompt
 * @property {number} start From 1.
 * @property {number} lines
 * @property {string} patch A unified hunk, or one line of words.
 * @property {string | null} row
 * @property {{actor: string, row: string | null, prompt: string}[]} turns Oldest first.
 *
 * @typedef {ChangedPath & {hunks: Hunk[]}} ReviewFile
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
 * @property {number[]} checkpoints
 * @property {Selection | null} selection
 *
 * @typedef {object} Outcome
 * @property {boolean} applied
 * @property {number | null} after
 * @property {string} scope
 * @property {ChangedPath[]} changes
 * @property {{path: string, reason: string, line: number | null}[]} conflicts
 * @property {{path: string, reason: string, hint: string}[]} left_alone
 * @property {string[]} warnings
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
