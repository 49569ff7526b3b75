package crv.recorder;

import aj.org.objectweb.asm.ClassReader;
import aj.org.objectweb.asm.ClassVisitor;
import aj.org.objectweb.asm.ClassWriter;
import aj.org.objectweb.asm.Opcodes;
import aj.org.objectweb.asm.RecordComponentVisitor;
import java.util.function.BinaryOperator;

/**
 * Lets an AspectJ from before records and sealed classes weave them, as it otherwise leaves them
 * unverifiable. This file is compiled only if that AspectJ's copy of ASM knows them.
 */
final class Disguise implements BinaryOperator<byte[]>, Unwatched {
    /** Some code, with the record components and permitted subclasses of a model, or with none. */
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
}
