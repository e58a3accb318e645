// Keeping the same lines in view while a pane is drawn again.
// Landmarks are the rows of diffs, and elements whose `data-place` names them in every drawing.

const LANDMARKS = ".diff-row, [data-place]";

/** For each row of a diff, its text. For each diff, a function that gives the rows with a text. */
export const textOfRow = new WeakMap();
export const rowFinders = new WeakMap();

const named = (scroller, place) => scroller.querySelector(`[data-place="${CSS.escape(place)}"]`);

/** A line that the file has twice says nothing of where the reader was. */
function heirOfRow(file, text) {
  const diffs = [...(file?.querySelectorAll(".diff") ?? [])];
  const rows = diffs.flatMap((diff) => rowFinders.get(diff)(text));
  return rows.length === 1 ? rows[0]() : null;
}

/** Notes what is in view. The function that it returns scrolls that back to where it was. */
export function notePlace(scroller) {
  const { scrollTop } = scroller;
  const view = scroller.getBoundingClientRect();
  const marks = [...(scrollTop ? scroller.querySelectorAll(LANDMARKS) : [])]
    .map((element) => ({ element, box: element.getBoundingClientRect() }))
    .filter(({ box }) => box.height && box.bottom > view.top && box.top < view.bottom)
    .map(({ element, box }) => ({
      element,
      top: box.top,
      file: element.closest(".file")?.dataset.place,
    }));
  // What starts above the view, as a long file does, is the last resort.
  const [inside, above] = [true, false].map((is) => marks.filter((m) => m.top >= view.top === is));

  function heirOf({ element, file }) {
    if (scroller.contains(element)) return element;
    if (!textOfRow.has(element)) return named(scroller, element.dataset.place);
    return heirOfRow(file ? named(scroller, file) : scroller, textOfRow.get(element));
  }

  return () => {
    scroller.scrollTop = scrollTop;
    for (const mark of [...inside, ...above.reverse()]) {
      const heir = heirOf(mark);
      if (!heir) continue;
      const moved = heir.getBoundingClientRect().top - mark.top;
      scroller.scrollTop += moved;
      return;
    }
  };
}

export function keepingPlace(scroller, change) {
  const goBack = notePlace(scroller);
  change();
  goBack();
}

/** A view that follows the newest of something stays with what it shows once that is being read. */
export function onceScrolled(scroller, signal, stay) {
  scroller.onscroll = () => {
    if (!scroller.scrollTop) return;
    scroller.onscroll = null;
    if (!signal.aborted) stay();
  };
}
