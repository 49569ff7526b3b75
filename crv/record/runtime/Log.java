package crv.recorder;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.zip.Deflater;
import java.util.zip.GZIPOutputStream;

/**
 * Writes this JVM's file of the recording. Each batch of rows is a gzip member of its own, so
 * killing the JVM loses only the last batch. The lock on this class orders the rows.
 */
final class Log implements Runnable, Unwatched {
    static final byte[] EMPTY = {};
    static int number;

    private static final int BATCH_BYTES = 1 << 20;
    private static final int BACKLOG_BYTES = 4 * BATCH_BYTES;
    private static final int PAUSE_MS = 200;
    private static final int MOST_NOTES = 200;
    private static final int MOST_CELL_CHARS = 1000;
    private static final Pattern CONTROLS = Pattern.compile("\\p{Cntrl}+");
    private static final Object WRITING = new Object();
    private static final Set<String> NOTED = new HashSet<>();

    private static OutputStream file;
    private static File folder;
    private static volatile String incompleteReason;
    private static byte[] rows = new byte[2 * BATCH_BYTES];
    private static byte[] spare = new byte[2 * BATCH_BYTES];
    private static int size;
    private static volatile boolean isBroken;
    private static volatile boolean isEnded;

    static void open(File recording, String heading) throws IOException {
        folder = recording;
        folder.mkdirs();
        File own;
        do {
            own = new File(folder, ++number + ".csv.gz");
        } while (!own.createNewFile());
        writeStatus("running", "");
        writeStatus("idle", "");
        file = new FileOutputStream(own, true);
        byte[] first = heading.getBytes(StandardCharsets.UTF_8);
        compress(first, first.length);
        ThreadGroup root = Thread.currentThread().getThreadGroup();
        while (root.getParent() != null) {
            root = root.getParent();
        }
        Thread writer = new Thread(root, new Log(), "crv recorder");
        writer.setDaemon(true);
        writer.start();
    }

    /** Returns text as one CSV cell, shortened and without control characters. */
    static byte[] cell(String text) {
        return wholeCell(text.substring(0, Math.min(text.length(), MOST_CELL_CHARS)));
    }

    /** Returns text as one CSV cell, without control characters. */
    static byte[] wholeCell(String text) {
        String line = CONTROLS.matcher(text).replaceAll(" ").trim();
        boolean isPlain = line.indexOf(',') < 0 && line.indexOf('"') < 0;
        line = isPlain ? line : '"' + line.replace("\"", "\"\"") + '"';
        return line.getBytes(StandardCharsets.UTF_8);
    }

    /** Appends a row, whole or not at all. The caller must hold the lock. */
    static void append(byte[][] cells, int count) {
        int end = size;
        for (int column = 0; column < count; column++) {
            byte[] cell = cells[column];
            if (end + cell.length >= rows.length) {
                rows = Arrays.copyOf(rows, 2 * rows.length + cell.length);
            }
            System.arraycopy(cell, 0, rows, end, cell.length);
            end += cell.length;
            rows[end++] = (byte) (column + 1 < count ? ',' : '\n');
        }
        boolean fillsBatch = size < BATCH_BYTES && end >= BATCH_BYTES;
        size = end;
        if (fillsBatch) {
            Log.class.notify();
        }
    }

    /**
     * Writes the rows at once if too many are waiting, or if the JVM is about to halt. Call it
     * after a row, without the lock.
     */
    static void flushIfDue() {
        if (size > BACKLOG_BYTES || isEnded) {
            flush();
        }
    }

    /** Writes a marker row, unless the same one has been written before. */
    static void note(String name, String message) {
        synchronized (Log.class) {
            if (NOTED.size() < MOST_NOTES && NOTED.add(name + message)) {
                mark(name, message);
            }
        }
    }

    /**
     * Marks the recording as incomplete, so that no check of it is Satisfied. The first reason
     * given is written in place of the end marker.
     */
    static synchronized void markIncomplete(String reason) {
        incompleteReason = incompleteReason == null ? reason : incompleteReason;
    }

    /** Returns a hidden status file, which `crv record` reads and removes when the command ends. */
    static File statusFile(String kind) {
        return new File(folder, "." + number + "." + kind);
    }

    /** Writes the last marker, and updates the status files. */
    static void end() {
        String reason = incompleteReason;
        mark(reason == null ? "@end" : "@incomplete", reason == null ? "" : reason);
        isEnded = true;
        flush();
        try {
            if (!isBroken && reason != null) {
                writeStatus("stopped", reason);
            }
            if (!isBroken) {
                statusFile("running").delete();
            }
        } catch (IOException | SecurityException failure) {
            // It counts as killed.
        }
    }

    @Override
    public void run() {
        while (true) {
            synchronized (Log.class) {
                try {
                    if (size < BATCH_BYTES) {
                        Log.class.wait(PAUSE_MS);
                    }
                } catch (InterruptedException ignored) {
                    // A test that interrupts every thread has not meant this one.
                }
            }
            flush();
        }
    }

    private static void writeStatus(String kind, String text) throws IOException {
        try (OutputStream status = new FileOutputStream(statusFile(kind))) {
            status.write(text.getBytes(StandardCharsets.UTF_8));
        }
    }

    static void mark(String name, String message) {
        mark(name, "", message);
    }

    static synchronized void mark(String name, String place, String message) {
        append(new byte[][] {cell(name), cell(place), EMPTY, EMPTY, cell(message)}, 5);
    }

    private static void flush() {
        synchronized (WRITING) {
            byte[] batch;
            int length;
            synchronized (Log.class) {
                batch = rows;
                length = size;
                rows = spare;
                spare = batch;
                size = 0;
            }
            try {
                if (length > 0 && !isBroken) {
                    compress(batch, length);
                }
            } catch (IOException | RuntimeException | Error failure) {
                // With nothing more written, the file has no end, and so is incomplete.
                isBroken = true;
                System.err.println("crv: cannot write the recording: " + failure);
            }
        }
    }

    private static void compress(byte[] batch, int length) throws IOException {
        ByteArrayOutputStream member = new ByteArrayOutputStream(length / 16 + 64);
        try (GZIPOutputStream gzip = new QuickGzip(member)) {
            gzip.write(batch, 0, length);
        }
        member.writeTo(file);
    }

    private static final class QuickGzip extends GZIPOutputStream {
        QuickGzip(OutputStream target) throws IOException {
            super(target, 1 << 16);
            def.setLevel(Deflater.BEST_SPEED);
        }
    }
}
