package crv.recorder;

/** Marks the recorder's own classes, in which no pointcut matches. */
public interface Unwatched {}
