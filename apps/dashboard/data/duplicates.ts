// Keeps a double click or a repeated key from running an action twice.
import { useMutation, type UseMutationOptions } from '@tanstack/react-query';
import { useState } from 'react';
import { fingerprintOf } from '#client';

/**
 * Drops the second click of a double click on any button without `data-repeats`. By then the first may be done, and the
 * pointer may be on another row's button or on a confirmation that nobody has read.
 */
export function ignoreDoubleClicks(): void {
  const drop = (event: MouseEvent): void => {
    if (event.detail < 2 || !(event.target instanceof Element)) return;
    if (!event.target.closest('button:not([data-repeats])')) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener('click', drop, { capture: true });
}

/**
 * A mutation whose calls share a running request with the same input. Checking `isPending` is not enough, since it
 * turns true only with a later render.
 */
export function useDedupedMutation<Reply, Input = void>(options: UseMutationOptions<Reply, Error, Input>) {
  const mutation = useMutation(options);
  const [running] = useState(() => new Map<string, Promise<Reply>>());
  function mutateAsync(input: Input): Promise<Reply> {
    const key = fingerprintOf(input);
    const reply = running.get(key) ?? mutation.mutateAsync(input).finally(() => running.delete(key));
    running.set(key, reply);
    return reply;
  }
  // A failure is reported through `error`.
  const mutate = (input: Input): void => void mutateAsync(input).catch(() => {});
  return { ...mutation, mutate, mutateAsync };
}
