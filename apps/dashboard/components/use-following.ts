import { useLayoutEffect, useRef, useState, type RefObject, type UIEvent } from 'react';

const NEAR = 4;

const isAtEnd = (box: Element) => box.scrollHeight - box.scrollTop - box.clientHeight < NEAR;

/**
 * Keeps a box scrolled to its end. Only scrolling up stops that, since growing content also moves the end away.
 * @param content Changes whenever the content's height may have.
 */
export function useFollowing(boxRef: RefObject<HTMLElement | null>, content: unknown) {
  const [following, setFollowing] = useState(true);
  const lastTop = useRef(0);

  useLayoutEffect(() => {
    const box = boxRef.current;
    if (!box || !following) return undefined;
    const follow = () => {
      box.scrollTo(0, box.scrollHeight);
      lastTop.current = box.scrollTop;
    };
    follow();
    const resizes = new ResizeObserver(follow);
    resizes.observe(box);
    return () => resizes.disconnect();
  }, [boxRef, following, content]);

  useLayoutEffect(() => {
    // If the content fits, no scroll event will come to say that the reader is at the end.
    if (boxRef.current && isAtEnd(boxRef.current)) setFollowing(true);
  }, [boxRef, content]);

  function onScroll({ currentTarget: box }: UIEvent) {
    if (isAtEnd(box)) setFollowing(true);
    else if (box.scrollTop < lastTop.current) setFollowing(false);
    lastTop.current = box.scrollTop;
  }
  return { following, setFollowing, onScroll };
}
