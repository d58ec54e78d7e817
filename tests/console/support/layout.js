// Measures whether a page holds at a width.

import { expect } from '@playwright/test';

/** @import { Locator, Page } from '@playwright/test' */

const WIDTHS = [1280, 900, 390];

/**
 * Runs in the page, so it can use nothing from this file.
 * @returns {string[]}
 */
function findFaults() {
  /** A record's whole is a click away, and the user's own name is in a tooltip. */
  const EXCERPTS = '.list td:is(.key, .text), .account [title] b';
  const SLACK = 1.5;
  const width = document.documentElement.clientWidth;
  const root = document.querySelector('dialog[open]') ?? document.body;
  const faults = document.documentElement.scrollWidth > width ? ['the page scrolls sideways'] : [];

  if (root !== document.body && root.getBoundingClientRect().bottom > innerHeight)
    faults.push('the dialog is too tall');

  /** @param {DOMRect} box @param {Element | null} holder */
  function trouble(box, holder) {
    if (box.left < -SLACK || box.right > width + SLACK) return 'is out of view';
    let scrolls = false;
    for (; holder && holder !== document.body; holder = holder.parentElement) {
      const { display, overflowY, position } = getComputedStyle(holder);
      if (display === 'inline' || display === 'contents') continue;
      const outer = holder.getBoundingClientRect();
      if (box.left < outer.left - SLACK || box.right > outer.right + SLACK) return 'does not fit across';
      scrolls ||= overflowY === 'auto' || overflowY === 'scroll';
      if (!scrolls && overflowY !== 'visible' && box.bottom > outer.bottom + SLACK) return 'is cut off below';
      if (position === 'fixed' || position === 'absolute') break;
    }
    return '';
  }

  const range = new Range();
  /** @param {Text} text */
  const splitWords = (text) =>
    [...text.data.matchAll(/(?<=^|\s)[A-Za-z]{2,14}(?=\s|$)/g)].filter(({ 0: word, index }) => {
      range.setStart(text, index);
      range.setEnd(text, index + word.length);
      return new Set([...range.getClientRects()].map((box) => box.top)).size > 1;
    });

  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const text = /** @type {Text} */ (walker.currentNode);
    const holder = text.parentElement;
    if (!text.data.trim() || !holder?.checkVisibility() || holder.closest(EXCERPTS)) continue;
    range.selectNode(text);
    const wrong = trouble(range.getBoundingClientRect(), holder);
    if (wrong) faults.push(`"${text.data.slice(0, 60)}" ${wrong}`);
    if (getComputedStyle(holder).wordBreak === 'break-all') continue;
    faults.push(...splitWords(text).map(([word]) => `"${word}" is split between lines`));
  }
  for (const control of root.querySelectorAll('button, input, select, textarea')) {
    const wrong = control.checkVisibility() && trouble(control.getBoundingClientRect(), control.parentElement);
    if (wrong) faults.push(`the control "${control.ariaLabel ?? control.textContent}" ${wrong}`);
  }
  return [...new Set(faults)];
}

/**
 * What does not hold in the page, or in its open dialog: sideways scrolling, text that is cut short or leaves its box,
 * a word that is squeezed apart, and a control that is out of view.
 * @param {Page} page
 */
export const layoutFaults = (page) => page.evaluate(findFaults);

/** @param {Page} page @param {(width: number) => Promise<void>} check */
async function atEachWidth(page, check) {
  const before = page.viewportSize();
  for (const width of WIDTHS) {
    await page.setViewportSize({ width, height: 800 });
    // The page hears of its new size before the next frame.
    await page.evaluate(() => new Promise(requestAnimationFrame));
    await check(width);
  }
  if (before) await page.setViewportSize(before);
}

/**
 * Expects the page to hold at each width, as it is now.
 * @param {Page} page
 * @param {string} what
 */
export const expectToHold = (page, what) =>
  atEachWidth(page, async (width) => {
    expect.soft(await layoutFaults(page), `${what} at ${width} px`).toEqual([]);
  });

/**
 * Expects all of an element to be seen at each width, once the page is scrolled down to it.
 * @param {Page} page
 * @param {Locator} element
 */
export const expectInView = (page, element) =>
  atEachWidth(page, async () => {
    await element.evaluate((found) => scrollBy(0, found.getBoundingClientRect().top - innerHeight / 3));
    await expect(element).toBeInViewport({ ratio: 0.99 });
  });
