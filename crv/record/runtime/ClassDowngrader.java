package crv.recorder;

import aj.org.objectweb.asm.ClassReader;
import aj.org.objectweb.asm.ClassVisitor;
import aj.org.objectweb.asm.ClassWriter;
import aj.org.objectweb.asm.ConstantDynamic;
import aj.org.objectweb.asm.Handle;
import aj.org.objectweb.asm.MethodVisitor;
import aj.org.objectweb.asm.Opcodes;
import aj.org.objectweb.asm.RecordComponentVisitor;
import aj.org.objectweb.asm.Type;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.function.BinaryOperator;

/**
 * Hides records, sealed classes and dynamic constants (from JaCoCo, or a switch over patterns) from
 * an AspectJ that is older than they are, and restores them after weaving. That AspectJ would
 * otherwise produce unverifiable code. This file is compiled only if its copy of ASM knows these
 * features. One instance serves one class.
 */
final class ClassDowngrader implements BinaryOperator<byte[]>, Unwatched {
    private final Map<Object, ConstantDynamic> constants = new HashMap<>();

    /**
     * Returns `code` without the newer features if `model` is null, or else with those of `model`.
     */
    @Override
    public byte[] apply(byte[] code, byte[] model) {
        ClassReader reader = new ClassReader(code);
        ClassWriter writer = new ClassWriter(0);
        boolean isRecord = model != null && "java/lang/Record".equals(reader.getSuperName());
        reader.accept(new ClassVisitor(Opcodes.ASM9, writer) {
            @Override
            public void visit(
                    int version, int access, String name, String type, String parent, String[] faces) {
                int flags = isRecord ? access | Opcodes.ACC_RECORD : access & ~Opcodes.ACC_RECORD;
                super.visit(version, flags, name, type, parent, faces);
            }

            @Override
            public RecordComponentVisitor visitRecordComponent(String name, String raw, String type) {
                return null;
            }

            @Override
            public void visitPermittedSubclass(String name) {}

            @Override
            public MethodVisitor visitMethod(
                    int access, String name, String raw, String type, String[] thrown) {
                return new Constants(super.visitMethod(access, name, raw, type, thrown));
            }
        }, 0);
        if (model != null) {
            new ClassReader(model).accept(new ClassVisitor(Opcodes.ASM9) {
                @Override
                public RecordComponentVisitor visitRecordComponent(String name, String raw, String type) {
                    return writer.visitRecordComponent(name, raw, type);
                }

                @Override
                public void visitPermittedSubclass(String name) {
                    writer.visitPermittedSubclass(name);
                }
            }, ClassReader.SKIP_CODE);
        }
        return writer.toByteArray();
    }

    /** Puts a string in place of each dynamic constant, and the constant in place of that string. */
    private final class Constants extends MethodVisitor {
        Constants(MethodVisitor next) {
            super(Opcodes.ASM9, next);
        }

        @Override
        public void visitLdcInsn(Object value) {
            if (!(value instanceof ConstantDynamic)) {
                super.visitLdcInsn(swapped(value));
                return;
            }
            Type type = Type.getType(((ConstantDynamic) value).getDescriptor());
            if (type.getSort() < Type.ARRAY) {
                throw new UnsupportedOperationException("a dynamic constant of a primitive type");
            }
            super.visitLdcInsn(swapped(value));
            super.visitTypeInsn(Opcodes.CHECKCAST, type.getInternalName());
        }

        @Override
        public void visitInvokeDynamicInsn(String name, String type, Handle factory, Object... given) {
            super.visitInvokeDynamicInsn(name, type, factory, Arrays.stream(given).map(this::swapped).toArray());
        }

        private Object swapped(Object value) {
            if (!(value instanceof ConstantDynamic)) {
                return constants.containsKey(value) ? constants.get(value) : value;
            }
            String standIn = "\0crv constant " + constants.size();
            constants.put(standIn, (ConstantDynamic) value);
            return standIn;
        }
    }
}
