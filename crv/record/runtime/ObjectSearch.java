package crv.recorder;

import java.lang.instrument.Instrumentation;
import java.lang.ref.Reference;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Predicate;

/**
 * Visits an object and those inside it, nearest first, until the visitor returns false. It reads
 * fields and calls no method of theirs. It lives in AspectJ's class loader, so that the packages
 * which it opens stay closed to the program.
 */
public final class ObjectSearch extends ClassValue<List<Field>>
        implements BiConsumer<Object, Predicate<Object>>, Unwatched {
    private static final int MOST_OBJECTS = 10_000;

    private final Instrumentation instrumentation;

    public ObjectSearch(Instrumentation instrumentation) {
        this.instrumentation = instrumentation;
    }

    @Override
    public void accept(Object root, Predicate<Object> visitor) {
        Set<Object> seen = Collections.newSetFromMap(new IdentityHashMap<>());
        Queue<Object> waiting = new ArrayDeque<>();
        seen.add(root);
        for (Object next = root; next != null && visitor.test(next); next = waiting.poll()) {
            Object[] parts = next instanceof Object[] ? (Object[]) next : values(next);
            for (int i = 0; i < Math.min(parts.length, MOST_OBJECTS) && seen.size() < MOST_OBJECTS; i++) {
                Object part = parts[i];
                if (part != null && !(part instanceof String) && seen.add(part)) {
                    waiting.add(part);
                }
            }
        }
    }

    /** Returns the fields through which an instance of a class can hold a resource. */
    @Override
    protected List<Field> computeValue(Class<?> type) {
        List<Field> fields = new ArrayList<>();
        // These lead to everything, and own none of it.
        if (type == Object.class || type == Class.class || type == Thread.class || type == Reference.class
                || ClassLoader.class.isAssignableFrom(type)) {
            return fields;
        }
        fields.addAll(get(type.getSuperclass()));
        try {
            for (Field field : type.getDeclaredFields()) {
                if (!Modifier.isStatic(field.getModifiers()) && !field.getType().isPrimitive()) {
                    Modules.open(instrumentation, type);
                    field.setAccessible(true);
                    fields.add(field);
                }
            }
        } catch (ReflectiveOperationException | RuntimeException | LinkageError unreadable) {
            // As when a field's type is in an absent library. What it holds stays with the opener.
        }
        return fields;
    }

    private Object[] values(Object object) {
        List<Field> fields = get(object.getClass());
        Object[] values = new Object[fields.size()];
        for (int i = 0; i < values.length; i++) {
            try {
                values[i] = fields.get(i).get(object);
            } catch (IllegalAccessException impossible) {
                throw new IllegalStateException(impossible);
            }
        }
        return values;
    }
}
