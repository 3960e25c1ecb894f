// Lets a control that is about to vanish hand the keyboard to the message box.
export const MESSAGE_BOX = "message";

export function focusMessageBox(): void {
  if (document.hasFocus()) document.getElementById(MESSAGE_BOX)?.focus();
}
