// Returns a line for each thing on the page that a reader could not see whole.
() => {
  const faults = [];
  const width = document.documentElement.clientWidth;
  const describe = (element) => `<${element.localName}> ${element.textContent.trim().slice(0, 40)}`;
  document.querySelectorAll("details").forEach((details) => (details.open = true));
  if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");

  for (const element of document.querySelectorAll("body *:not(svg *, .picture *)")) {
    const box = element.getBoundingClientRect();
    if (box.left < 0 || box.right > width) faults.push(`off the screen: ${describe(element)}`);
    const isCut = element.scrollWidth > element.clientWidth + 1 || element.scrollHeight > element.clientHeight + 2;
    const hasCue = element.previousElementSibling?.querySelector(".cue")?.checkVisibility();
    if (element.clientWidth && isCut && !hasCue) faults.push(`cut without a cue: ${describe(element)}`);
  }

  // A word may break only if it is very long, as a URL or a checksum is.
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  while (texts.nextNode()) {
    for (const { 0: run, index } of texts.currentNode.data.matchAll(/(?<!\S)\S{1,20}(?!\S)/g)) {
      for (const word of run.matchAll(/\w+/g)) {
        range.setStart(texts.currentNode, index + word.index);
        range.setEnd(texts.currentNode, index + word.index + word[0].length);
        const lines = new Set([...range.getClientRects()].filter((box) => box.width).map((box) => box.top));
        if (lines.size > 1) faults.push(`broken word: ${word[0]}`);
      }
    }
  }
  return faults;
}
