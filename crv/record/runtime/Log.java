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
import java.util.zip.Deflater;
import java.util.zip.GZIPOutputStream;

/**
 * This JVM's file. Each batch of rows is a gzip member of its own, so a kill loses only the last.
 * The class's lock orders the rows.
 */
final class Log implements Runnable, Unwatched {
    static final byte[] EMPTY = {};
    static int number;

    private static final int BATCH = 1 << 20;
    private static final int BACKLOG = 4 * BATCH;
    private static final int PAUSE_MS = 200;
    private static final int MOST_NOTES = 200;
    private static final int LONGEST_CELL = 1000;
    private static final Object WRITING = new Object();
    private static final Set<String> NOTED = new HashSet<>();

    private static OutputStream file;
    private static File folder;
    private static volatile String flaw;
    private static byte[] rows = new byte[2 * BATCH];
    private static byte[] spare = new byte[2 * BATCH];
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
        sign("running", "");
        sign("idle", "");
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

    /** Text as one cell of one line. */
    static byte[] cell(String text) {
        String line = text.substring(0, Math.min(text.length(), LONGEST_CELL));
        line = line.replaceAll("\\p{Cntrl}+", " ").trim();
        boolean isPlain = line.indexOf(',') < 0 && line.indexOf('"') < 0;
        line = isPlain ? line : '"' + line.replace("\"", "\"\"") + '"';
        return line.getBytes(StandardCharsets.UTF_8);
    }

    /** The caller holds the lock. The row counts only once it is whole, whatever is thrown. */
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
        boolean fillsBatch = size < BATCH && end >= BATCH;
        size = end;
        if (fillsBatch) {
            Log.class.notify();
        }
    }

    /** After a row, without the lock: keeps pace with the program, or with a JVM about to halt. */
    static void keepUp() {
        if (size > BACKLOG || isEnded) {
            flush();
        }
    }

    /** A marker that is written only once. */
    static void note(String name, String message) {
        synchronized (Log.class) {
            if (NOTED.size() < MOST_NOTES && NOTED.add(name + message)) {
                mark(name, message);
            }
        }
    }

    /** The first reason will stand in place of the end, so that no check is Satisfied. */
    static synchronized void spoil(String reason) {
        flaw = flaw == null ? reason : flaw;
    }

    /** A hidden file, which `crv record` reads and removes when the command has ended. */
    static File signFile(String kind) {
        return new File(folder, "." + number + "." + kind);
    }

    static void end() {
        String reason = flaw;
        mark(reason == null ? "@end" : "@incomplete", reason == null ? "" : reason);
        isEnded = true;
        flush();
        try {
            if (!isBroken && reason != null) {
                sign("stopped", reason);
            }
            if (!isBroken) {
                signFile("running").delete();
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
                    if (size < BATCH) {
                        Log.class.wait(PAUSE_MS);
                    }
                } catch (InterruptedException ignored) {
                    // A test that interrupts every thread has not meant this one.
                }
            }
            flush();
        }
    }

    private static void sign(String kind, String text) throws IOException {
        try (OutputStream sign = new FileOutputStream(signFile(kind))) {
            sign.write(text.getBytes(StandardCharsets.UTF_8));
        }
    }

    private static synchronized void mark(String name, String message) {
        append(new byte[][] {cell(name), EMPTY, EMPTY, EMPTY, cell(message)}, 5);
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
